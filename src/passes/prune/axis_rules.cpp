// The rules for operators with one input, which keep, move, merge or cut the axis of its channels.
#include <algorithm>
#include <numeric>
#include <optional>

#include "passes/prune/rules.h"

namespace ferry::passes::pruning {
namespace {

using ir::Dims;
using ir::Ints;
using Kind = Edit::Kind;

/// The place in `axes`, which may count from the end, of the axis that is followed.
std::optional<std::int64_t> place_among(const Ints& axes, const Value& value, const Track& track) {
  const auto found = std::ranges::find_if(
      axes, [&](std::int64_t axis) { return axis_in(value, axis) == track.axis; });
  return found == axes.end() ? std::nullopt : std::optional(found - axes.begin());
}

Ints all_axes(const Value& value) {
  Ints axes(*value.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Track part_of(const Track& track, std::int64_t start, std::int64_t end) {
  return {track.axis, Units(track.units.begin() + start, track.units.begin() + end), 1,
          track.is_grouped};
}

}  // namespace

bool follow_pool(const Node& node, const Track& track, Tracker& tracker) {
  return track.axis == 1 && pass_on(node, track, tracker);
}

/// With a constant for each channel, or before opset 21 for each group of GroupNormalization.
bool follow_normalization(const Node& node, const Track& track, Tracker& tracker) {
  const std::size_t count = node.inputs().size();
  for (std::size_t i = 1; i < count; ++i) {
    if (!node.constant_input(i) || node.input(i)->rank() != 1) return false;
  }
  if (track.axis != 1) return false;
  Units groups = track.units;
  if (node.is("GroupNormalization")) {
    groups = tracker.tie_stretches(track.units, node.get_int("num_groups", 1));
    tracker.add(
        Edit{.kind = Kind::attribute, .node = &node, .units = groups, .name = "num_groups"});
  }
  for (std::size_t i = 1; i < count; ++i) {
    const bool is_by_group = node.constant_input(i)->size() == groups.size();
    slice_input(node, i, 0, is_by_group ? groups : track.units, tracker);
  }
  return pass_on(node, track, tracker);
}

bool follow_softmax(const Node& node, const Track& track, Tracker& tracker) {
  const bool spans_the_rest = node.graph().module().opset() < 13;
  const std::int64_t axis = axis_in(*node.input(0), node.get_int("axis", spans_the_rest ? 1 : -1));
  return (spans_the_rest ? track.axis < axis : track.axis != axis) && pass_on(node, track, tracker);
}

bool follow_reduction(const Node& node, const Track& track, Tracker& tracker) {
  const Value& input = *node.input(0);
  const std::optional<Ints> axes = node.ints_from("axes", 1);
  if (!axes || axes->empty() || place_among(*axes, input, track)) return false;
  Track result = track;
  if (node.get_int("keepdims", 1) == 0) {
    for (const std::int64_t axis : *axes) result.axis -= axis_in(input, axis) < track.axis ? 1 : 0;
  }
  return pass_on(node, result, tracker);
}

bool follow_transpose(const Node& node, const Track& track, Tracker& tracker) {
  Ints reversed = all_axes(*node.input(0));
  std::ranges::reverse(reversed);
  Track result = track;
  result.axis = *place_among(node.get_ints("perm", reversed), *node.input(0), track);
  return pass_on(node, result, tracker);
}

bool follow_pad(const Node& node, const Track& track, Tracker& tracker) {
  const std::optional<Ints> pads = node.ints_from("pads", 1);
  const std::optional<Ints> axes = node.ints_from("axes", 3, all_axes(*node.input(0)));
  if (!pads || !axes || pads->size() != 2 * axes->size()) return false;
  const auto place = place_among(*axes, *node.input(0), track);
  if (place && ((*pads)[*place] != 0 || (*pads)[*place + axes->size()] != 0)) return false;
  return pass_on(node, track, tracker);
}

bool follow_resize(const Node& node, const Track& track, Tracker& tracker) {
  const std::size_t count = track.units.size();
  if (node.output()->dim(track.axis) != std::ssize(track.units)) return false;
  const Value& input = *node.input(0);
  const auto place = place_among(node.get_ints("axes", all_axes(input)), input, track);
  if (place && node.input(3) && node.input(3)->dim(0) != 0) {
    tracker.add(Edit{Kind::size, &node, track.units, 3, *place, count});
  }
  return pass_on(node, track, tracker);
}

/// The channel axis must start where it did in row-major order. It may absorb the axes after it, or
/// be split into groups, as attention and PyTorch's GroupNorm do.
bool follow_reshape(const Node& node, const Track& track, Tracker& tracker) {
  const Dims &from = *node.input(0)->shape(), &to = *node.output()->shape();
  const ir::Dim before = product(Dims(from.begin(), from.begin() + track.axis));
  const std::size_t count = track.units.size();
  for (std::int64_t axis = 0; axis < std::ssize(to); ++axis) {
    const std::size_t size = to[axis].number().value_or(0);
    if (size < 2 || product(Dims(to.begin(), to.begin() + axis)) != before) continue;
    if (size % count != 0 && count % size != 0) return false;
    Track result = track;
    result.axis = axis;
    if (size < count) {
      result = {axis, tracker.tie_stretches(track.units, size), 1, true};
    } else if (size > count) {
      result = {axis, repeated(track.units, size / count),
                track.is_grouped ? 1 : track.run * size / count};
    }
    if (node.is("Reshape")) {
      // A 0 in the shape would copy the new number of channels to the axis that they have left.
      if (axis != track.axis && node.output()->dim(track.axis) == from[track.axis]) {
        const std::optional<Ints> shape = node.input(1)->integers();
        if (!shape || (*shape)[track.axis] == 0) return false;
      }
      tracker.add(Edit{Kind::size, &node, result.units, 1, axis, size});
    }
    return pass_on(node, result, tracker);
  }
  return false;
}

bool follow_split(const Node& node, const Track& track, Tracker& tracker) {
  const bool is_along = axis_in(*node.input(0), node.get_int("axis", 0)) == track.axis;
  for (const Value* output : node.outputs()) {
    if (!output || output->dim(track.axis).number().value_or(0) < 1) return false;
  }
  std::int64_t start = 0;
  for (const Value* output : node.outputs()) {
    const std::int64_t end = start + *output->dim(track.axis).number();
    tracker.set_track(*output, is_along ? part_of(track, start, end) : track);
    start = end;
  }
  if (is_along) tracker.add(Edit{.kind = Kind::split, .node = &node, .units = track.units});
  return true;
}

bool follow_slice(const Node& node, const Track& track, Tracker& tracker) {
  const std::optional<Ints> axes = node.ints_from("axes", 3);
  if (!node.input(1) || !axes || axes->empty()) return false;
  const auto place = place_among(*axes, *node.input(0), track);
  if (!place) return pass_on(node, track, tracker);
  const std::optional<Ints> starts = node.input(1)->integers();
  const std::optional<Ints> steps = node.ints_from("steps", 4, Ints(axes->size(), 1));
  const std::int64_t length = node.output()->dim(track.axis).number().value_or(0);
  if (!starts || !steps || (*steps)[*place] != 1 || length < 1 ||
      node.input(1)->type() != ElementType::int64) {
    return false;
  }
  std::int64_t start = (*starts)[*place];
  if (start < 0) start = std::max<std::int64_t>(0, start + std::ssize(track.units));
  tracker.add(Edit{Kind::size, &node, track.units, 1, *place, std::size_t(start)});
  tracker.add(Edit{Kind::size, &node, track.units, 2, *place, std::size_t(start + length)});
  return pass_on(node, part_of(track, start, start + length), tracker);
}

bool follow_shape(const Node& node, const Track& track, Tracker& tracker) {
  const std::int64_t start =
      std::max<std::int64_t>(0, axis_in(*node.input(0), node.get_int("start", 0)));
  const std::optional<std::int64_t> length = node.output()->dim(0).number();
  if (!length || node.output()->is_output()) return false;
  const auto may_hold_the_count = [&](const ir::Use& use) {
    if (!use.node->is("Gather") && !use.node->is("Slice")) return true;
    const std::optional<Dims>& elements = use.node->output()->facts().elements;
    return !elements || std::ranges::any_of(*elements, [&](const ir::Dim& size) {
      return !size.is_known() || size == std::ssize(track.units);
    });
  };
  if (track.axis >= start && track.axis < start + *length &&
      std::ranges::any_of(node.output()->uses(), may_hold_the_count)) {
    tracker.add(Edit{Kind::shape, &node, track.units, 0, track.axis - start});
  }
  return true;
}

}  // namespace ferry::passes::pruning
