// How each operator passes channels on. A rule changes nothing and returns false if it cannot
// follow them, and then all that the node reads must stay.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "passes/prune/tracker.h"

namespace ferry::passes::pruning {

inline std::int64_t axis_in(const Value& value, std::int64_t axis) {
  return axis < 0 ? axis + *value.rank() : axis;
}

inline Units repeated(const Units& units, std::size_t times) {
  Units result;
  for (const Unit unit : units) result.insert(result.end(), times, unit);
  return result;
}

inline void slice_input(const Node& node, std::size_t input, std::int64_t axis, const Units& units,
                        Tracker& tracker) {
  if (node.input(input)) tracker.add(Edit{Edit::Kind::slice, &node, units, input, axis});
}

inline bool pass_on(const Node& node, Track track, Tracker& tracker) {
  tracker.set_track(*node.output(), std::move(track));
  return true;
}

// Operators with one input that has channels, which `track` is of.
bool follow_pool(const Node& node, const Track& track, Tracker& tracker);
bool follow_normalization(const Node& node, const Track& track, Tracker& tracker);
bool follow_softmax(const Node& node, const Track& track, Tracker& tracker);
bool follow_reduction(const Node& node, const Track& track, Tracker& tracker);
bool follow_transpose(const Node& node, const Track& track, Tracker& tracker);
bool follow_pad(const Node& node, const Track& track, Tracker& tracker);
bool follow_resize(const Node& node, const Track& track, Tracker& tracker);
bool follow_reshape(const Node& node, const Track& track, Tracker& tracker);
bool follow_split(const Node& node, const Track& track, Tracker& tracker);
bool follow_slice(const Node& node, const Track& track, Tracker& tracker);
bool follow_shape(const Node& node, const Track& track, Tracker& tracker);

}  // namespace ferry::passes::pruning
