// The sizes at which to try a model's dynamic axes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "bench/generated_inputs.h"
#include "model_file/header.h"

namespace ferry::verification {

/// Axes of one name are one dynamic axis. So are nameless ones at the same place in several inputs.
class DynamicAxes {
 public:
  using Sizes = std::vector<std::int64_t>;  ///< One for each dynamic axis.

  /// Every input has a rank. An axis that has a size in `pinned` is not dynamic.
  DynamicAxes(const std::vector<TensorInfo>& inputs, const InputShapes& pinned);

  std::size_t count() const { return axes_.size(); }
  const std::string& name(std::size_t axis) const { return axes_[axis].name; }

  /// Sizes that a model may accept, with the small and those that tell axes apart first.
  /// `image_side` is the one that its recipe makes, or 0.
  std::vector<Sizes> guesses(std::int64_t image_side) const;

  /// Other sizes for a model that accepts these: of every axis at once, and then of fewer.
  std::vector<Sizes> variations(const Sizes& accepted) const;

  InputShapes shapes(const Sizes& sizes) const;

 private:
  enum class Role { batch, channels, side, length };
  struct Axis {
    std::string name;
    Role role;
  };

  std::vector<TensorInfo>
      inputs_;  // With pinned sizes filled in, and a name for every dynamic axis.
  std::vector<Axis> axes_;
  std::map<std::string, std::int64_t> pinned_names_;
  std::map<std::string, std::string> formulas_;  // For axes that follow from others.
};

}  // namespace ferry::verification
