// Lowers Conv, Gemm and MatMul to a float or an int8 convolution.
#include "cpu/layers/int8/convolution.h"
#include "cpu/layers/lowering.h"

namespace ferry::cpu {
namespace {

bool has_weights(const Node& node, const Lowering& lowering) {
  return lowering.quantized_constant(node.input(1)) != nullptr ||
         !lowering.floats(node.input(1)).empty();
}

Lowered make_layer(const Node& node, const Lowering& lowering, ConvolutionDescription description,
                   int rank, Layout layout) {
  const Lowering::Dequantized* input = lowering.dequantized(node.input(0));
  const QuantizedConstant* weights = lowering.quantized_constant(node.input(1));
  if (input != nullptr && weights != nullptr &&
      QuantizedConvolution::takes(description, *weights)) {
    return {std::make_shared<QuantizedConvolution>(description, *weights, input->quantization),
            {input->bytes},
            rank,
            rank,
            layout};
  }
  description.filters.weights = lowering.floats(node.input(1)).data();
  return {std::make_shared<Convolution>(description), {node.input(0)}, rank, rank, layout};
}

OrDeclined<Lowered> lower_conv(const Node& node, const Lowering& lowering) {
  if (!has_weights(node, lowering))
    return Declined{"its weights are not float32 or int8 constants"};
  const std::vector<std::int64_t>& shape = lowering.weight_shape(node.input(1));
  const std::optional<int> rank = lowering.rank(node.input(0), shape.size());
  if (!rank) return lowering.unsuitable(node.input(0));

  const std::vector kernel(shape.begin() + 2, shape.end());
  const OrDeclined<WindowRule> rule = WindowRule::read(node, kernel);
  if (!rule) return rule.declined();
  const auto groups = node.get_int("group", 1);
  const std::span<const float> bias = lowering.floats(node.input(2));
  if (node.get_ints("kernel_shape", kernel) != kernel || groups < 1 || shape[0] % groups != 0) {
    return Declined{"its kernel_shape or its group disagrees with its weights"};
  }
  if (node.input(2) && std::ssize(bias) != shape[0]) {
    return Declined{"its bias is not a constant with a value for each channel"};
  }
  const SourceFilters filters{nullptr, shape[0], shape[1] * groups, groups, rule->stated().taps()};
  return make_layer(node, lowering, {filters, *rule, bias}, *rank, Layout::channels_first);
}

/// rewrite/ may have given a MatMul a bias and scales, as inputs 2 and 3.
OrDeclined<Lowered> lower_gemm(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank =
      node.op() == "Gemm" ? lowering.rank(node.input(0), 2) : lowering.any_rank(node.input(0));
  if (!rank) return lowering.unsuitable(node.input(0));
  if (!has_weights(node, lowering) || lowering.weight_shape(node.input(1)).size() != 2) {
    return Declined{"its second input is not a constant matrix"};
  }
  if (node.get_int("transA", 0) != 0) return Declined{"it has transA"};
  const std::vector<std::int64_t>& shape = lowering.weight_shape(node.input(1));
  const bool transposed = node.get_int("transB", 0) == 0;
  const Index outputs = shape[transposed ? 1 : 0];

  const std::span<const float> bias = lowering.floats(node.input(2));
  if (node.input(2) && bias.size() != 1) {
    const bool one_row =
        std::ssize(bias) == outputs && lowering.weight_shape(node.input(2)).back() == outputs;
    if (!one_row) return Declined{"its bias is not one constant row"};
  }
  const ConvolutionDescription description{.filters = {nullptr, outputs, shape[transposed ? 0 : 1]},
                                           .bias = bias,
                                           .transposed = transposed,
                                           .weight_scale = node.get_float("alpha", 1.0F),
                                           .bias_scale = node.get_float("beta", 1.0F),
                                           .scales = lowering.floats(node.input(3))};
  return make_layer(node, lowering, description, *rank, Layout::channels_last);
}

}  // namespace

Operators gemm_operators() {
  return {
      {"Conv", lower_conv, Need::channels_first, AtRegionEnd::keep},
      {"Gemm", lower_gemm, Need::channels_last, AtRegionEnd::keep},
      {"MatMul", lower_gemm, Need::channels_last, AtRegionEnd::keep},
      {"ferry::MatMul", lower_gemm, Need::channels_last, AtRegionEnd::keep},
  };
}

}  // namespace ferry::cpu
