// Lowers Conv, Gemm and MatMul to a float or an int8 convolution.
#include "cpu/kernels/transpose.h"
#include "cpu/layers/int8/convolution.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/matrix_product.h"
#include "cpu/layers/tap_sum.h"
#include "ferry/error.h"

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

/// Its outputs are [columns of the window][channels], each summed over the window's rows.
class ColumnProducts : public Convolution {
 public:
  ColumnProducts(const ConvolutionDescription& description, Index columns)
      : Convolution(description), columns_(columns) {}

  void prepare(const Machine& machine, WeightStore& store) override {
    SourceFilters& filters = description().filters;
    std::vector<float> reordered(filters.outputs * filters.filter_size());
    const Index each = std::ssize(reordered) / columns_;
    transpose(machine.cpu.isa, each, columns_, filters.weights, columns_, reordered.data(), each);
    filters.weights = reordered.data();
    Convolution::prepare(machine, store);
  }

 private:
  Index columns_;
};

/// A layer that ends in an image or a mask would leave most of each vector idle. So the columns of
/// its window take those lanes.
Lowered make_layer_of_few_outputs(const Node& node, const Lowering& lowering,
                                  const ConvolutionDescription& whole) {
  const Window window = whole.rule.stated();
  const Index channels = whole.filters.outputs;
  const auto products = std::make_shared<ColumnProducts>(
      ConvolutionDescription{{lowering.floats(node.input(1)).data(), window.x.kernel * channels,
                              whole.filters.inputs, 1, window.y.kernel},
                             WindowRule({window.y, {}})},
      window.x.kernel);
  const Trace trace = [=, input = node.input(0), rule = whole.rule,
                       bias = std::vector(whole.bias.begin(), whole.bias.end())](Tracer& tracer) {
    if (tracer.shape(input).size() != 4) throw Error("the input's axes do not match the weights'");
    const BufferId image = tracer.place(input, Layout::channels_first, 4);
    const Dims output = rule.output_dims(tracer.dims(image), channels);
    const auto sum = std::make_shared<TapSum>(Window{{}, window.x}, false, output, bias);
    return Placed{
        tracer.call(sum, {tracer.call(products, {image})}),
        StridedView::of(shape_of(output, 4, Layout::channels_first), Layout::channels_first)};
  };
  return {products, {node.input(0)}, 4, 4, Layout::channels_first, trace};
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
  const Axis& across = rule->stated().x;
  if (*rank == 4 && groups == 1 && filters.outputs <= 4 && filters.inputs >= 8 &&
      across.kernel >= 3 && across.stride == 1 && rule->has_stated_padding() &&
      !lowering.quantized_constant(node.input(1))) {
    return make_layer_of_few_outputs(node, lowering, {filters, *rule, bias});
  }
  return make_layer(node, lowering, {filters, *rule, bias}, *rank, Layout::channels_first);
}

/// rewrite/ may have given a MatMul a bias and scales, as inputs 2 and 3.
OrDeclined<Lowered> lower_gemm(const Node& node, const Lowering& lowering) {
  if (node.is("MatMul") && lowering.any_rank(node.input(1)))
    return lower_matrix_product(node, lowering);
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
