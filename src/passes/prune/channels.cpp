// How each operator passes channels on. A rule changes nothing and returns false if it cannot
// follow them, and then all that the node reads must stay.
#include "passes/prune/channels.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <sstream>

#include "passes/common/layer.h"
#include "passes/prune/tracker.h"

namespace ferry::passes::pruning {
namespace {

using graph::Dims;
using graph::Ints;
using Kind = Edit::Kind;

/// A convolution with this many groups loses whole ones. With fewer, each group gets narrower.
constexpr std::size_t many_groups = 8;
/// The statistics of a layer's input grow as the square of this.
constexpr std::size_t widest_input = 8192;

std::int64_t axis_in(const Value& value, std::int64_t axis) {
  return axis < 0 ? axis + *value.rank() : axis;
}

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

Units repeated(const Units& units, std::size_t times) {
  Units result;
  for (const Unit unit : units) result.insert(result.end(), times, unit);
  return result;
}

void fix_input(const Node& node, const Value* input, Tracker& tracker) {
  if (const Track* track = tracker.track_of(input)) {
    tracker.fix(track->units, fmt::format("its channels reach {}", describe(node)));
  }
}

/// Units for channels that a node takes from something other than a layer.
Units fixed_units(const Node& node, std::size_t count, Tracker& tracker) {
  Units units = tracker.new_units(count);
  tracker.fix(units,
              fmt::format("{} ties its channels to some that no layer makes", describe(node)));
  return units;
}

void slice_input(const Node& node, std::size_t input, std::int64_t axis, const Units& units,
                 Tracker& tracker) {
  if (node.input(input)) tracker.add(Edit{Kind::slice, &node, units, input, axis});
}

bool pass_on(const Node& node, Track track, Tracker& tracker) {
  tracker.set_track(*node.output(), std::move(track));
  return true;
}

// Layers

/// Its outputs are new channels, and it reads its input's.
bool start_channels(const Node& node, Reader reader, std::int64_t output_axis, Tracker& tracker) {
  const Track* track = tracker.track_of(node.input(0));
  if (track && track->axis == reader.input_axis &&
      track->units.size() / track->run <= widest_input) {
    reader.run = reader.groups == 1 ? track->run : 1;
    tracker.tie_across(track->units, reader.groups);
    const auto length = static_cast<std::ptrdiff_t>(track->units.size() / reader.groups);
    slice_input(node, 1, reader.weight_axis, {track->units.begin(), track->units.begin() + length},
                tracker);
    for (; reader.group < reader.groups; ++reader.group) {
      reader.units.clear();
      for (std::size_t i = 0; std::cmp_less(i, length); i += reader.run) {
        reader.units.push_back(track->units[reader.group * length + i]);
      }
      tracker.add(reader);
    }
  } else {
    fix_input(node, node.input(0), tracker);
  }
  const std::int64_t axis = 1 - reader.weight_axis;
  const Units units = tracker.new_units(node.constant_input(1)->shape()[axis]);
  tracker.tie_across(units, reader.groups);
  slice_input(node, 1, axis, units, tracker);
  if (const Value* bias = node.input(2); bias && bias->dim(-1) == std::ssize(units)) {
    slice_input(node, 2, *bias->rank() - 1, units, tracker);
  }
  tracker.add_origin(node);
  return pass_on(node, {output_axis, units}, tracker);
}

bool is_plain_layer(const Node& node) {
  return why_not_a_layer(node).empty() && (!node.input(2) || node.constant_input(2));
}

bool follow_convolution(const Node& node, Tracker& tracker) {
  if (!is_plain_layer(node)) return false;
  const Layer layer = layer_of(node);
  const std::size_t inputs = node.constant_input(1)->shape()[1];
  if (layer.groups == 1 || (layer.groups < many_groups && inputs > 1)) {
    return start_channels(
        node, {.node = &node, .input_axis = 1, .weight_axis = 1, .groups = layer.groups}, 1,
        tracker);
  }
  const Track* track = tracker.track_of(node.input(0));
  if (!track || track->axis != 1) return false;
  const Units groups = tracker.tie_stretches(track->units, layer.groups);
  const Units units = repeated(groups, layer.channels / layer.groups);
  tracker.add(Edit{.kind = Kind::attribute, .node = &node, .units = groups, .name = "group"});
  slice_input(node, 1, 0, units, tracker);
  slice_input(node, 2, 0, units, tracker);
  tracker.add_origin(node);
  return pass_on(node, {1, units}, tracker);
}

bool follow_transposed_convolution(const Node& node, Tracker& tracker) {
  const Tensor* weight = node.constant_input(1);
  if (!weight || weight->type() != ElementType::float32 || weight->size() == 0 ||
      node.get_int("group", 1) != 1 || (node.input(2) && !node.constant_input(2))) {
    return false;
  }
  return start_channels(node, {.node = &node, .input_axis = 1, .weight_axis = 0}, 1, tracker);
}

// Operators that keep channels apart

/// The inputs are broadcast together, in all but their last `inner_axes`.
bool follow_broadcast(const Node& node, Tracker& tracker, std::int64_t inner_axes) {
  std::optional<Track> result;
  const std::int64_t rank = *node.output()->rank();
  for (const Value* input : node.inputs()) {
    if (input && input->rank().value_or(-1) < inner_axes) return false;
    const Track* track = tracker.track_of(input);
    if (!track || track->units.size() == 1) continue;
    const std::int64_t axis = track->axis + rank - *input->rank();
    if (axis >= rank - inner_axes || (result && result->axis != axis)) return false;
    if (!result) result = *track;
    result->axis = axis;
    result->run = std::gcd(result->run, track->run);
  }
  if (!result) return false;
  for (std::size_t i = 0; i < node.inputs().size(); ++i) {
    const Value* input = node.input(i);
    const std::int64_t axis = input ? result->axis - rank + *input->rank() : -1;
    const Track* track = tracker.track_of(input);
    if (axis < 0 || input->dim(axis) == 1) {
      fix_input(node, input, tracker);
    } else if (input->constant()) {
      slice_input(node, i, axis, result->units, tracker);
    } else {
      const std::size_t count = result->units.size();
      const bool is_followed = track && track->units.size() == count;
      if (!is_followed) fix_input(node, input, tracker);
      const Units units = is_followed ? track->units : fixed_units(node, count, tracker);
      for (std::size_t k = 0; k < count; ++k) tracker.tie(result->units[k], units[k]);
    }
  }
  return pass_on(node, *result, tracker);
}

bool follow_elementwise(const Node& node, Tracker& tracker) {
  return follow_broadcast(node, tracker, 0);
}

bool follow_product(const Node& node, Tracker& tracker) {
  if (!is_plain_layer(node)) return node.is("MatMul") && follow_broadcast(node, tracker, 2);
  const std::int64_t last = *node.output()->rank() - 1;
  return start_channels(node,
                        {.node = &node, .input_axis = last, .weight_axis = 1 - layer_of(node).axis},
                        last, tracker);
}

bool follow_concat(const Node& node, Tracker& tracker) {
  const std::int64_t axis = axis_in(*node.output(), node.get_int("axis", 0));
  Track result = {.axis = axis, .run = 0};
  std::vector<const Track*> tracks;
  for (const Value* input : node.inputs()) tracks.push_back(tracker.track_of(input));
  const auto is_along = [&](const Track* track) { return !track || track->axis == axis; };
  if (!std::ranges::all_of(tracks, is_along)) {
    for (const Track* track : tracks) {
      if (!track || track->axis != tracks[0]->axis) return false;
    }
    result = *tracks[0];
    for (const Track* track : tracks) {
      for (std::size_t k = 0; k < result.units.size(); ++k) {
        tracker.tie(result.units[k], track->units[k]);
      }
    }
    return pass_on(node, result, tracker);
  }
  if (!node.output()->dim(axis).is_number()) return false;
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    const auto count = node.input(i)->dim(axis).number();
    if (!count) return false;
    const Units units = tracks[i] ? tracks[i]->units : fixed_units(node, *count, tracker);
    result.units.insert(result.units.end(), units.begin(), units.end());
    result.run = std::gcd(result.run, tracks[i] ? tracks[i]->run : 1);
    result.is_grouped = result.is_grouped || (tracks[i] && tracks[i]->is_grouped);
  }
  return pass_on(node, result, tracker);
}

// Operators with one input that has channels, which `track` is of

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

/// Their axis must start where it did in row-major order. It may take in the axes after it, or be
/// parted into groups, as attention and PyTorch's GroupNorm do.
bool follow_reshape(const Node& node, const Track& track, Tracker& tracker) {
  const Dims &from = *node.input(0)->shape(), &to = *node.output()->shape();
  const graph::Dim before = product(Dims(from.begin(), from.begin() + track.axis));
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

Track part_of(const Track& track, std::int64_t start, std::int64_t end) {
  return {track.axis, Units(track.units.begin() + start, track.units.begin() + end), 1,
          track.is_grouped};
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
  const auto may_hold_the_count = [&](const graph::Use& use) {
    if (!use.node->is("Gather") && !use.node->is("Slice")) return true;
    const std::optional<Dims>& elements = use.node->output()->facts().elements;
    return !elements || std::ranges::any_of(*elements, [&](const graph::Dim& size) {
      return !size.is_known() || size == std::ssize(track.units);
    });
  };
  if (track.axis >= start && track.axis < start + *length &&
      std::ranges::any_of(node.output()->uses(), may_hold_the_count)) {
    tracker.add(Edit{Kind::shape, &node, track.units, 0, track.axis - start});
  }
  return true;
}

using Rule = bool (*)(const Node&, Tracker&);

template <bool (*follow)(const Node&, const Track&, Tracker&)>
bool on_first_input(const Node& node, Tracker& tracker) {
  for (std::size_t i = 1; i < node.inputs().size(); ++i) fix_input(node, node.input(i), tracker);
  const Track* track = tracker.track_of(node.input(0));
  return track && follow(node, *track, tracker);
}

std::map<std::string, Rule> make_rules() {
  const std::pair<const char*, Rule> families[] = {
      {"Conv", follow_convolution},
      {"ConvTranspose", follow_transposed_convolution},
      {"Gemm MatMul", follow_product},
      {"Abs Add Celu Clip Cos Div Dropout Elu Erf Exp Gelu HardSigmoid HardSwish Identity "
       "LeakyRelu Log Max Mean Min Mish Mul Neg PRelu Pow Reciprocal Relu Selu Sigmoid Sin "
       "Softplus Softsign Sqrt Sub Sum Swish Tanh ThresholdedRelu Where IsNaN "
       // These two come out a little different with fewer channels, which refitting makes up for.
       "LayerNormalization RMSNormalization",
       follow_elementwise},
      {"Concat", follow_concat},
      {"AveragePool GlobalAveragePool GlobalMaxPool LpPool MaxPool", on_first_input<follow_pool>},
      {"BatchNormalization GroupNormalization InstanceNormalization",
       on_first_input<follow_normalization>},
      {"LogSoftmax Softmax", on_first_input<follow_softmax>},
      {"ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum",
       on_first_input<follow_reduction>},
      {"Transpose", on_first_input<follow_transpose>},
      {"Pad", on_first_input<follow_pad>},
      {"Resize Upsample", on_first_input<follow_resize>},
      {"Flatten Reshape Squeeze Unsqueeze", on_first_input<follow_reshape>},
      {"Split", on_first_input<follow_split>},
      {"Slice", on_first_input<follow_slice>},
      {"Shape", on_first_input<follow_shape>},
  };
  std::map<std::string, Rule> rules;
  for (const auto& [ops, rule] : families) {
    std::istringstream words(ops);
    for (std::string op; words >> op;) rules[op] = rule;
  }
  return rules;
}

bool follow(const Node& node, Tracker& tracker) {
  static const std::map<std::string, Rule> rules = make_rules();
  const auto rule = rules.find(node.op());
  if (rule == rules.end() || !node.is_standard() || !node.output() || !node.output()->rank()) {
    return false;
  }
  const auto is_used = [](const Value* output) { return output && output->is_used(); };
  if (!node.is("Split") && std::any_of(node.outputs().begin() + 1, node.outputs().end(), is_used)) {
    return false;
  }
  // A size that is computed is overridden with Where, which came in opset 9.
  const bool has_computed_size =
      node.is("Shape") || (node.is("Reshape") && !node.constant_input(1));
  if (has_computed_size && node.graph().module().opset() < 9) return false;
  return rule->second(node, tracker);
}

}  // namespace

Channels find_channels(const Module& module) {
  Tracker tracker;
  for (const Node* node : module.graph().all_nodes()) {
    if (!node->graph().owner() && follow(*node, tracker)) continue;
    for (const Value* input : node->inputs()) fix_input(*node, input, tracker);
  }
  for (const Value* output : module.graph().outputs()) {
    if (const Track* track = tracker.track_of(output)) {
      tracker.fix(track->units,
                  fmt::format("its channels reach the output \"{}\"", output->name()));
    }
  }
  return std::move(tracker).finish(module);
}

}  // namespace ferry::passes::pruning
