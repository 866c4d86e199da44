#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "ferry/options.h"

namespace ferry {

/// Outputs in the model's order, each with a whole shape, for one image.
using OutputShapes = std::vector<TensorInfo>;

inline bool is_named(const TensorInfo& output, std::string_view word) {
  return output.name.find(word) != std::string::npos;
}

/// As the model declares them. Nothing if only a run can tell.
inline std::optional<OutputShapes> declared_shapes(OutputShapes outputs) {
  for (TensorInfo& output : outputs) {
    if (!output.shape) return std::nullopt;
    // A fixed batch above 1 is split too, but here it cannot be told from a row count.
    if (!output.shape->empty() && output.shape->front() > 1) return std::nullopt;
    if (!output.shape->empty()) output.shape->front() = 1;
    if (std::ranges::count(*output.shape, -1) > 0) return std::nullopt;
  }
  return outputs;
}

inline OutputShapes actual_shapes(const std::vector<TensorInfo>& declared, const Tensors& outputs) {
  OutputShapes shapes;
  for (const TensorInfo& info : declared) {
    const auto found = outputs.find(info.name);
    if (found == outputs.end()) fail("it has no output \"{}\"", info.name);
    const Shape& shape = found->second.shape();
    shapes.push_back(
        {info.name, found->second.type(), shape, std::vector<std::string>(shape.size())});
  }
  return shapes;
}

}  // namespace ferry
