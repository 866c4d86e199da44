#include "passes/quantize/layers.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "data/interface.h"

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
                        node.is("MatMul") || node.is("LSTM") || node.is("GRU") || node.is("RNN");
  return may_have && (node.constant_input(0) || node.constant_input(1));
}

/// Why a node with weights cannot be int8; empty if it can.
std::string obstacle(const Node& node, Mode mode) {
  if (!node.is("Conv") && !node.is("Gemm") && !node.is("MatMul")) {
    return fmt::format("ferry does not quantize {}", node.op());
  }
  if (std::string reason = why_not_a_layer(node); !reason.empty()) return reason;
  if (mode == Mode::static_ranges && node.graph().owner()) {
    return fmt::format("calibration cannot see inside {}", node.graph().owner()->op());
  }
  return {};
}

}  // namespace

std::vector<Layer> find_layers(const Module& module, Mode mode,
                               const std::vector<std::string>& keep_float,
                               std::vector<QuantizeReport::FloatLayer>& left_float) {
  std::vector<Layer> layers;
  std::set<std::string> unmatched(keep_float.begin(), keep_float.end());
  const auto is_asked_for = [&](const std::string& name) {
    unmatched.erase(name);
    return !name.empty() && std::ranges::count(keep_float, name) > 0;
  };
  for (const Node* node : module.graph().all_nodes()) {
    const bool is_lookup = mode == Mode::dynamic_ranges && is_table(*node);
    if (!is_lookup && !has_weights(*node)) continue;
    log::detail(fmt::format("layer: {}", name_of(*node)));
    std::string reason = is_lookup ? "" : obstacle(*node, mode);
    if (is_asked_for(node->name())) reason = "as asked";
    if (node->output() && is_asked_for(node->output()->name())) reason = "as asked";
    if (reason.empty()) {
      const Layer layer = layer_of(*node);
      if (has_finite_weights(layer)) {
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

Mode suitable_mode(const Module& module, const Tensors& inputs) {
  const Module sized = verification::with_shapes(module, verification::shapes_of(inputs));
  double products = 0, convolutions = 0;
  for (const Node* node : sized.graph().all_nodes()) {
    if (!has_weights(*node) || !obstacle(*node, Mode::dynamic_ranges).empty()) continue;
    const Layer layer = layer_of(*node);
    const double outputs =
        std::max(known_size(*node->output()), static_cast<double>(layer.channels));
    (node->is("Conv") ? convolutions : products) += outputs * static_cast<double>(layer.depth);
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
