// The rules for layers and for operators that join values, and the list of all rules.
#include "passes/prune/channels.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <sstream>

#include "passes/common/layer.h"
#include "passes/prune/rules.h"

namespace ferry::passes::pruning {
namespace {

using Kind = Edit::Kind;

/// A convolution with this many groups loses whole ones. With fewer, each group gets narrower.
constexpr std::size_t many_groups = 8;
/// The statistics of a layer's input grow as the square of this.
constexpr std::size_t widest_input = 8192;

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
