// A scale and a shift for each channel go into the layer before them:
//   (W x + b) * s + t = (s W) x + (s b + t)
// BatchNormalization is such a pair, with s = gamma / sqrt(variance + epsilon) and
// t = beta - mean * s. A scale also goes into the Conv after it, since it leaves zero padding zero:
//   W (s x) = (W s) x
//
// Weights may be shared, so these rules make new ones and never alter the old.
#include <algorithm>
#include <cmath>

#include "ir/tensors.h"
#include "passes/simplify/families.h"
#include "passes/simplify/linear_layer.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

struct Affine {
  Numbers scale, shift;
};

bool all_equal(const Numbers& numbers, double wanted) {
  return std::ranges::all_of(numbers, [&](double number) { return number == wanted; });
}

std::optional<Affine> affine_of_normalization(const Node& node, std::int64_t channels) {
  std::vector<Numbers> parameters;
  for (std::size_t i = 1; i <= 4; ++i) {
    const Tensor* parameter = node.constant_input(i);
    auto numbers = parameter ? per_channel(*parameter, 1, 0, channels) : std::nullopt;
    if (!numbers) return std::nullopt;
    parameters.push_back(std::move(*numbers));
  }
  Affine affine = {parameters[0], parameters[1]};
  const Numbers& mean = parameters[2];
  const Numbers& variance = parameters[3];
  for (std::int64_t c = 0; c < channels; ++c) {
    affine.scale[c] /= std::sqrt(variance[c] + node.get_float("epsilon", 1e-5F));
    affine.shift[c] -= mean[c] * affine.scale[c];
  }
  return affine;
}

std::optional<Affine> affine_of_arithmetic(const Node& node, std::int64_t rank, std::int64_t axis,
                                           std::int64_t channels) {
  const auto operands = with_constant(node);
  if (!operands || (node.is("Div") && operands->constant_is_first)) return std::nullopt;
  const auto numbers = per_channel(*operands->constant, rank, axis, channels);
  if (!numbers) return std::nullopt;
  Affine affine = {Numbers(channels, 1), Numbers(channels, 0)};
  for (std::int64_t c = 0; c < channels; ++c) {
    const double number = (*numbers)[c];
    if (node.is("Mul")) affine.scale[c] = number;
    if (node.is("Div")) affine.scale[c] = 1 / number;
    if (node.is("Add")) affine.shift[c] = number;
    if (node.is("Sub")) {
      affine.scale[c] = operands->constant_is_first ? -1 : 1;
      affine.shift[c] = operands->constant_is_first ? number : -number;
    }
  }
  return affine;
}

void set_parameter(Node& node, std::size_t index, Tensor tensor, Rewriter& rewriter) {
  const Value* old = node.input(index);
  const std::string hint = old ? old->name() : node.input(1)->name() + "_bias";
  rewriter.set_input(node, index, rewriter.constant(node, std::move(tensor), hint));
}

/// Folds `node` into the layer that produces `result`.
Outcome absorb(const LinearLayer& layer, Value& result, Node& node, const Affine& affine,
               Rewriter& rewriter) {
  if (!result.only_user()) return declined("the layer's result has other users");
  if (&result.graph() != &node.graph()) return declined("the layer is in another graph");
  const bool scales = !all_equal(affine.scale, 1);
  if (!scales && !layer.bias_node) return no_match();
  if (scales && is_costly_to_copy(*layer.node->input(1))) {
    return declined("a large weight is shared, and would be stored twice");
  }
  Numbers sums = layer.bias;
  for (std::size_t c = 0; c < sums.size(); ++c) {
    sums[c] = sums[c] * affine.scale[c] + affine.shift[c];
  }
  const auto weight = scales ? layer.scaled_weight(affine.scale) : layer.weight();
  const auto bias = from_numbers(layer.weight().type(), {layer.channels}, sums);
  if (!weight || !bias) return declined("the new weights would not be finite in their type");

  if (scales) set_parameter(*layer.node, 1, *weight, rewriter);
  Value* replacement = &result;
  const bool has_bias = layer.bias_node && layer.bias_node->input(layer.bias_index);
  if (layer.bias_node && (has_bias || !all_equal(sums, 0))) {
    set_parameter(*layer.bias_node, layer.bias_index, *bias, rewriter);
    rewriter.remove_attribute(*layer.node, "beta");
  } else if (!all_equal(sums, 0)) {
    replacement = rewriter.add(node, "Add", {&result, rewriter.constant(node, *bias, "bias")});
  }
  rewriter.replace(*node.output(), *replacement);
  return rewritten("into " + layer.node->op());
}

Outcome fuse_batch_norm(Node& node, Rewriter& rewriter) {
  const auto layer = linear_layer_of(*node.input(0));
  if (!layer) return no_match();
  if (!is_in_inference_mode(node)) return declined("it is in training mode");
  if (layer->channel_axis != 1) return declined("it normalizes another axis than the layer's");
  const auto affine = affine_of_normalization(node, layer->channels);
  if (!affine) return declined("its parameters are not one constant for each channel");
  return absorb(*layer, *node.input(0), node, *affine, rewriter);
}

Outcome fuse_arithmetic(Node& node, Rewriter& rewriter) {
  const auto operands = with_constant(node);
  const auto layer = operands ? linear_layer_of(*operands->variable) : std::nullopt;
  if (!layer) return no_match();
  const auto affine = affine_of_arithmetic(node, layer->rank, layer->channel_axis, layer->channels);
  if (!affine) return declined("it is not a scale or a shift for each channel");
  return absorb(*layer, *operands->variable, node, *affine, rewriter);
}

Outcome fuse_input_scale(Node& conv, Rewriter& rewriter) {
  const Node* scale = conv.input(0)->producer();
  if (!scale || !(scale->is("Mul") || scale->is("Div"))) return no_match();
  const auto operands = with_constant(*scale);
  const Tensor* weight = conv.constant_input(1);
  if (!operands || !weight || weight->shape().size() < 3 || weight->size() == 0) return no_match();
  const Shape& shape = weight->shape();
  const std::int64_t groups = conv.get_int("group", 1);
  if (groups < 1 || shape[0] % groups != 0) return no_match();
  const auto affine = affine_of_arithmetic(*scale, std::ssize(shape), 1, shape[1] * groups);
  if (!affine || !broadcasts_into(operands->constant->shape(), *operands->variable)) {
    return declined("it is not a scale for each channel");
  }
  if (!scale->output()->only_user()) return declined("the scaled input has other users");
  if (ends_runtime_fusion(*scale)) return declined("ONNX Runtime fuses the scale with its input");
  if (is_costly_to_copy(*conv.input(1))) return declined("a large weight is shared");

  // The weight is [outputs, inputs in one group, kernel...].
  Numbers factors;
  for (std::int64_t output = 0; output < shape[0]; ++output) {
    const auto first = affine->scale.begin() + output / (shape[0] / groups) * shape[1];
    factors.insert(factors.end(), first, first + shape[1]);
  }
  const auto product = scaled(*weight, weight->size() / factors.size(), factors);
  if (!product) return declined("the new weights would not be finite in their type");
  rewriter.set_input(conv, 0, operands->variable);
  set_parameter(conv, 1, *product, rewriter);
  return rewritten();
}

}  // namespace

Rules affine_rules() {
  return {
      {"fuse_batch_norm", {"BatchNormalization"}, fuse_batch_norm},
      {"fuse_scale", {"Mul", "Div"}, fuse_arithmetic},
      {"fuse_bias", {"Add", "Sub"}, fuse_arithmetic},
      {"fuse_input_scale", {"Conv"}, fuse_input_scale},
  };
}

}  // namespace ferry::passes
