#include "passes/simplify/linear_layer.h"

#include <algorithm>

#include "base/elements.h"
#include "ir/tensors.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

/// The layer without its bias.
std::optional<LinearLayer> weighing_by(Node& node) {
  const Tensor* weight = node.constant_input(1);
  if (!weight || weight->size() == 0 || !ir::is_float(weight->type())) return std::nullopt;
  const Shape& shape = weight->shape();
  const auto rank = static_cast<std::int64_t>(shape.size());
  LinearLayer layer{.node = &node, .bias_node = &node, .rank = rank};
  if (node.is("Conv") && rank >= 3) {
    layer.channels = shape[0];
  } else if (node.is("ConvTranspose") && rank >= 3) {
    const std::int64_t groups = node.get_int("group", 1);
    if (groups < 1 || shape[0] % groups != 0) return std::nullopt;
    layer.channels = shape[1] * groups;
  } else if (node.is("Gemm") && rank == 2) {
    layer.channels = shape[node.get_int("transB", 0) != 0 ? 0 : 1];
  } else if (node.is("MatMul") && rank == 2) {
    layer.bias_node = nullptr;
    layer.channels = shape[1];
    layer.rank = node.input(0)->rank().value_or(1);
    layer.channel_axis = layer.rank - 1;
  } else if (node.is("BatchNormalization") && rank == 1 && is_in_inference_mode(node) &&
             node.input(0)->rank() >= 2) {
    layer.channels = shape[0];
    layer.rank = *node.input(0)->rank();
  } else {
    return std::nullopt;
  }
  return layer;
}

std::optional<Numbers> bias_of(const LinearLayer& layer) {
  const Value* bias = layer.bias_node ? layer.bias_node->input(layer.bias_index) : nullptr;
  if (!bias) return Numbers(layer.channels);
  if (!bias->constant()) return std::nullopt;
  if (!layer.node->is("Gemm") && !layer.node->is("MatMul")) {
    return per_channel(*bias->constant(), 1, 0, layer.channels);
  }
  auto numbers = per_channel(*bias->constant(), layer.rank, layer.channel_axis, layer.channels);
  if (numbers) {
    for (double& number : *numbers) number *= layer.node->get_float("beta", 1);
  }
  return numbers;
}

}  // namespace

std::optional<Tensor> LinearLayer::scaled_weight(const Numbers& factors) const {
  const Shape& shape = weight().shape();
  if (node->is("ConvTranspose")) {
    // The weight is [inputs, outputs in one group, kernel...].
    const std::int64_t inputs_in_group = shape[0] / node->get_int("group", 1);
    Numbers all;
    for (std::int64_t input = 0; input < shape[0]; ++input) {
      const auto first = factors.begin() + input / inputs_in_group * shape[1];
      all.insert(all.end(), first, first + shape[1]);
    }
    return scaled(weight(), weight().size() / all.size(), all);
  }
  const bool by_column = node->is("MatMul") || (node->is("Gemm") && !node->get_int("transB", 0));
  return scaled(weight(), by_column ? 1 : weight().size() / channels, factors);
}

std::optional<LinearLayer> linear_layer_of(const Value& result) {
  Node* last = result.producer();
  if (!last || last->output() != &result) return std::nullopt;
  std::optional<LinearLayer> layer;
  if (const auto sum = last->is("Add") ? with_constant(*last) : std::nullopt) {
    Node* product = sum->variable->only_user() ? sum->variable->produced_by("MatMul") : nullptr;
    if (product) layer = weighing_by(*product);
    if (layer) {
      layer->bias_node = last;
      layer->bias_index = sum->constant_is_first ? 0 : 1;
    }
  } else {
    layer = weighing_by(*last);
  }
  auto bias = layer ? bias_of(*layer) : std::nullopt;
  if (!bias) return std::nullopt;
  layer->bias = std::move(*bias);
  return layer;
}

std::optional<Numbers> per_channel(const Tensor& constant, std::int64_t rank, std::int64_t axis,
                                   std::int64_t channels) {
  const Shape& shape = constant.shape();
  const std::int64_t first_axis = rank - static_cast<std::int64_t>(shape.size());
  if (first_axis < 0 || !ir::is_float(constant.type())) return std::nullopt;
  for (std::int64_t i = first_axis; i < rank; ++i) {
    const std::int64_t size = shape[i - first_axis];
    if (size != 1 && (i != axis || size != channels)) return std::nullopt;
  }
  Numbers numbers = to_doubles(constant);
  return numbers.size() == 1 ? Numbers(channels, numbers.front()) : numbers;
}

bool is_in_inference_mode(const Node& normalization) {
  const auto& outputs = normalization.outputs();
  return normalization.get_int("training_mode", 0) == 0 &&
         std::none_of(outputs.begin() + 1, outputs.end(), [](const Value* v) { return v; });
}

}  // namespace ferry::passes
