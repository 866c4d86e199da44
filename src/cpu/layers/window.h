#pragma once

#include <span>

#include "base/declined.h"
#include "cpu/kernels/view.h"
#include "ir/graph.h"

namespace ferry::cpu {

/// A window as a Conv or a pool states it. Its padding may depend on the size of the input.
class WindowRule {
 public:
  /// A window of one pixel.
  WindowRule() = default;
  explicit WindowRule(const Window& window) : window_(window) {}

  /// Declines attributes that are not valid, or that ONNX Runtime reads in a way of its own.
  static OrDeclined<WindowRule> read(const ir::Node& node, std::span<const std::int64_t> kernel);

  /// The window without the padding that `auto_pad` will add.
  const Window& stated() const { return window_; }

  bool has_stated_padding() const { return padding_ == Padding::stated; }

  Window window_for(const Dims& input) const;

  /// Throws if the input is smaller than the window.
  Dims output_dims(const Dims& input, Index channels) const;

 private:
  enum class Padding { stated, same_upper, same_lower };

  Axis pad(Axis axis, Index size) const;
  Index output_size(const Axis& axis, Index size) const;

  Window window_;
  Padding padding_ = Padding::stated;
  bool ceil_mode_ = false;
  bool is_pool_ = false;
};

}  // namespace ferry::cpu
