// The shapes that a model's values have when it runs.
//
// A fused operator wants its operands' sizes to be equal, where plain ones broadcast. Exporters
// take those sizes from different inputs, so that no proof can show it. Runs at several sizes do,
// and the fused operators refuse a run in which it does not hold.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/samples.h"
#include "ir/graph.h"

namespace ferry::passes::fusion {

/// The size of an axis in each of the runs.
using Size = ir::Ints;
using Sizes = std::vector<Size>;

Size times(Size a, const Size& b);
/// The size, if it was the same in every run.
std::optional<std::int64_t> fixed(const Size& size);

class ObservedShapes {
 public:
  ObservedShapes() = default;  ///< Knows only the shapes that are constant.
  /// Runs the module, whose shapes must be inferred, with each dynamic axis at two sizes or more.
  ObservedShapes(const ir::Module& module, verification::SampleSettings settings, int threads,
                 const std::string& name);

  /// Empty in a nested graph, or if the model does not run.
  std::optional<Sizes> of(const ir::Value& value) const;
  /// The size of its last axis, if that does not vary.
  std::optional<std::int64_t> width_of(const ir::Value& value) const;
  Size always(std::int64_t size) const;

  /// For a new value that stands for an old one.
  void inherit(const ir::Value& heir, const ir::Value& old);

 private:
  std::size_t runs_ = 1;
  std::unordered_map<std::uint32_t, Sizes> shapes_;  // By the values' ids.
};

}  // namespace ferry::passes::fusion
