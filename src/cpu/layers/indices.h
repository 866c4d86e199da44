// In ONNX, a negative axis, index or bound counts from the back.
#pragma once

#include <string>

#include "cpu/layers/strided_view.h"
#include "ferry/error.h"

namespace ferry::cpu {

/// Nothing if an axis is out of range or comes twice.
inline std::optional<Integers> resolve_axes(Integers axes, Index rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (*axis < -rank || *axis >= rank) return std::nullopt;
    if (*axis < 0) *axis += rank;
    if (std::find(axes.begin(), axis, *axis) != axis) return std::nullopt;
  }
  return axes;
}

inline Index resolve_index(Index index, Index size) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  throw Error("the index " + std::to_string(index) + " lies outside an axis of " +
              std::to_string(size));
}

inline Range clamp_slice(Index begin, Index end, Index size) {
  const auto resolve = [&](Index at) {
    return std::clamp<Index>(at < 0 ? at + size : at, 0, size);
  };
  return {resolve(begin), std::max(resolve(begin), resolve(end))};
}

}  // namespace ferry::cpu
