#include "passes/common/layer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ferry::passes {

namespace {

using ir::Node;

bool is_finite(const Tensor* tensor) {
  return !tensor ||
         std::ranges::all_of(tensor->values<float>(), [](float x) { return std::isfinite(x); });
}

}  // namespace

const std::string& name_of(const Node& node) {
  return node.name().empty() && node.output() ? node.output()->name() : node.name();
}

double known_size(const ir::Value& value) {
  double size = 1;
  for (const ir::Dim& dim : value.shape().value_or(ir::Dims())) {
    size *= static_cast<double>(dim.number().value_or(1));
  }
  return size;
}

std::string why_not_a_layer(const Node& node) {
  const Tensor* weight = node.constant_input(1);
  if (!weight) return "its weights are its first input";
  if (weight->type() != ElementType::float32) {
    return fmt::format("its weights are {}, not float32", to_string(weight->type()));
  }
  const std::size_t rank = weight->shape().size();
  const bool is_product = node.is("Gemm") || node.is("MatMul");
  if (weight->size() == 0 || (is_product ? rank != 2 : rank < 3)) {
    return "its weights are not a matrix";
  }
  if (is_recurrent(node) && !node.constant_input(2)) return "its state's weights are computed";
  if (node.get_int("transA", 0) != 0) return "its input is transposed";
  if (node.get_float("alpha", 1) != 1 || (node.input(2) && node.get_float("beta", 1) != 1)) {
    return "its alpha or beta is not 1";
  }
  return {};
}

bool is_recurrent(const Node& node) { return node.is("LSTM") || node.is("GRU") || node.is("RNN"); }

Layer layer_of(const Node& node, std::size_t weight_input) {
  using enum Layer::Kind;
  const Layer::Kind kind = node.is("Conv")            ? convolution
                           : node.is("ConvTranspose") ? transposed_convolution
                           : node.is("Gather")        ? table
                           : is_recurrent(node)       ? recurrent
                                                      : product;
  const bool has_channels_second =
      kind == transposed_convolution || (kind == product && node.get_int("transB", 0) == 0);
  Layer layer = {.node = &node,
                 .kind = kind,
                 .input = node.input(kind == table ? 1 : 0),
                 .weight = node.input(kind == table ? 0 : weight_input),
                 .axis = has_channels_second ? 1 : 0};
  const Tensor& weight = *layer.weight->constant();
  const Shape& shape = weight.shape();
  layer.channels = kind == recurrent ? shape[0] * shape[1] : shape[layer.axis];
  layer.depth = weight.size() / layer.channels;
  if (kind == recurrent) return layer;
  layer.taps = weight.size() / (shape[0] * shape[1]);
  if (kind == convolution) layer.groups = node.get_int("group", 1);
  const Tensor* bias = node.constant_input(2);
  if (bias && bias->size() == layer.channels && !bias->shape().empty() &&
      bias->shape().back() == static_cast<std::int64_t>(layer.channels)) {
    layer.bias = bias;
  }
  return layer;
}

bool has_finite_weights(const Layer& layer) {
  return is_finite(layer.weight->constant()) && is_finite(layer.bias);
}

const Node* find_quantized_node(const ir::Module& module) {
  for (const Node* node : module.graph().all_nodes()) {
    const std::string& op = node->op();
    const Tensor* stored = node->is("Cast") ? node->constant_input(0) : nullptr;
    const bool unpacks_weights =
        stored && stored->type() == ElementType::int8 && stored->shape().size() >= 3;
    if (unpacks_weights || op.ends_with("uantizeLinear") || op.starts_with("QLinear") ||
        op.starts_with("DynamicQuantize") || op.starts_with("MatMulInteger") ||
        op == "ConvInteger" || op == "QGemm" || op == "QAttention" || op == "MatMulNBits") {
      return node;
    }
  }
  return nullptr;
}

}  // namespace ferry::passes
