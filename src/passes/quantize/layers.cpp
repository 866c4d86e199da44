#include "passes/quantize/layers.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "data/interface.h"
#include "passes/quantize/operators.h"

namespace ferry::passes::quantization {
namespace {

/// A smaller table saves too little to pay for the three nodes that it costs.
constexpr std::size_t smallest_table = 1 << 16;

bool is_table(const Node& node) {
  const Tensor* table = node.is("Gather") ? node.constant_input(0) : nullptr;
  return table && table->type() == ElementType::float32 && table->shape().size() == 2 &&
         table->size() >= smallest_table && node.get_int("axis", 0) == 0;
}

bool has_weights(const Node& node) {
  const bool may_have = node.is("Conv") || node.is("ConvTranspose") || node.is("Gemm") ||
                        node.is("MatMul") || is_recurrent(node);
  return may_have && (node.constant_input(0) || node.constant_input(1));
}

/// Whether each input pixel gives a block of the output, which makes a ConvTranspose one GEMM.
bool tiles_its_output(const Node& node) {
  const Shape& shape = node.constant_input(1)->shape();
  const ir::Ints kernel(shape.begin() + 2, shape.end());
  const auto all_are = [&](const char* name, std::int64_t wanted) {
    return std::ranges::all_of(node.get_ints(name), [=](auto each) { return each == wanted; });
  };
  return node.get_ints("strides", ir::Ints(kernel.size(), 1)) == kernel && kernel.size() <= 2 &&
         all_are("pads", 0) && all_are("output_padding", 0) && all_are("dilations", 1) &&
         node.get_int("group", 1) == 1 && !node.attribute("output_shape");
}

bool has_int8_kernel(const Layer& layer, const Settings& settings) {
  using enum Layer::Kind;
  if (settings.mode == Mode::dynamic_ranges) return layer.kind == product;
  if (layer.kind == transposed_convolution)
    return settings.fuses_activations && tiles_its_output(*layer.node);
  return layer.kind == product || layer.kind == convolution;
}

bool is_one_row_a_sample(const Value& value) {
  if (value.rank() < 2) return false;
  return std::all_of(value.shape()->begin() + 2, value.shape()->end(),
                     [](const ir::Dim& dim) { return dim.number() == 1; });
}

/// As in a squeeze-and-excitation block. Such a layer sees one row in each sample, which is too few
/// to show its range, and finding that as it runs costs nothing.
bool reads_pooled_floats(const Layer& layer) {
  if (layer.taps > 1 || layer.groups > 1 || layer.kind == Layer::Kind::transposed_convolution ||
      !is_one_row_a_sample(*layer.node->output()) ||
      (layer.kind == Layer::Kind::product && layer.input->rank() != 2)) {
    return false;
  }
  const Value* value = layer.input;
  while (value && value->producer() && is_one_row_a_sample(*value)) {
    const Node& node = *value->producer();
    value = node.input(0);
    if (node.is("GlobalAveragePool") || node.is("ReduceMean")) return is_made_in_float(*value);
  }
  return false;
}

/// Why a node with weights cannot be int8; empty if it can.
std::string obstacle(const Node& node, const Settings& settings) {
  if (settings.is_symmetric() && (node.is("ConvTranspose") || is_recurrent(node))) {
    return fmt::format("ferry does not quantize {} for this target", node.op());
  }
  if (std::string reason = why_not_a_layer(node); !reason.empty()) return reason;
  if (settings.mode == Mode::static_ranges && node.graph().owner() &&
      has_int8_kernel(layer_of(node), settings)) {
    return fmt::format("calibration cannot see inside {}", node.graph().owner()->op());
  }
  return {};
}

}  // namespace

std::vector<Layer> find_layers(const Module& module, const Settings& settings,
                               const std::vector<std::string>& keep_float,
                               std::vector<QuantizeReport::FloatLayer>& left_float) {
  std::vector<Layer> layers;
  std::set<std::string> unmatched(keep_float.begin(), keep_float.end());
  const auto is_asked_for = [&](const std::string& name) {
    unmatched.erase(name);
    return !name.empty() && std::ranges::count(keep_float, name) > 0;
  };
  for (const Node* node : module.graph().all_nodes()) {
    const bool is_lookup = !settings.is_symmetric() && is_table(*node);
    if (!is_lookup && !has_weights(*node)) continue;
    log::detail(fmt::format("layer: {}", name_of(*node)));
    std::string reason = is_lookup ? "" : obstacle(*node, settings);
    if (is_asked_for(node->name())) reason = "as asked";
    if (node->output() && is_asked_for(node->output()->name())) reason = "as asked";
    if (reason.empty()) {
      Layer layer = layer_of(*node);
      layer.is_weight_only = !has_int8_kernel(layer, settings);
      layer.is_dynamic =
          !layer.is_weight_only && (settings.mode == Mode::dynamic_ranges ||
                                    (settings.fuses_activations && reads_pooled_floats(layer)));
      if (has_finite_weights(layer) &&
          (!is_recurrent(*node) || has_finite_weights(layer_of(*node, 2)))) {
        layers.push_back(layer);
        continue;
      }
      reason = "its weights are not all finite";
    }
    left_float.push_back({name_of(*node), reason});
  }
  if (!unmatched.empty()) {
    refuse("no layer is named \"{}\" once it is simplified; -v lists the layers",
           *unmatched.begin());
  }

  std::map<std::pair<const Value*, int>, int> readers;
  for (const Layer& layer : layers) ++readers[{layer.weight, layer.axis}];
  for (Layer& layer : layers) layer.shares_weight = readers[{layer.weight, layer.axis}] > 1;
  return layers;
}

std::vector<Layer> static_layers(std::vector<Layer> layers) {
  std::erase_if(layers,
                [](const Layer& layer) { return layer.is_weight_only || layer.is_dynamic; });
  return layers;
}

Mode suitable_mode(const Module& module, const Tensors& inputs) {
  const Module sized = verification::with_shapes(module, verification::shapes_of(inputs));
  double products = 0, convolutions = 0;
  for (const Node* node : sized.graph().all_nodes()) {
    if (!has_weights(*node) || !why_not_a_layer(*node).empty()) continue;
    const Layer layer = layer_of(*node);
    const double outputs =
        std::max(known_size(*node->output()), static_cast<double>(layer.channels));
    (node->op().starts_with("Conv") ? convolutions : products) +=
        outputs * static_cast<double>(layer.depth);
  }
  return products >= convolutions ? Mode::dynamic_ranges : Mode::static_ranges;
}

void refuse_if_quantized(const Module& module) {
  if (const Node* node = find_quantized_node(module)) {
    refuse("is already quantized: it has {}; give the float model that it was made from",
           describe(*node));
  }
}

}  // namespace ferry::passes::quantization
