// A ConvTranspose is a 1x1 convolution that gives each tap's products, and a sum of those that fall
// on each output pixel. Where the stride equals the kernel, as in a U-Net, the sum is only a view.
#include "cpu/kernels/transpose.h"
#include "cpu/layers/convolution.h"
#include "cpu/layers/int8/convolution.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/tap_sum.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

/// From [inputs][channels][taps] to [inputs][taps][channels].
template <typename T>
void put_taps_first(Isa isa, const SourceFilters& filters, Index taps, const T* from, T* to) {
  const Index channels = filters.outputs / taps;
  for (Index row = 0; row < filters.inputs * filters.outputs; row += filters.outputs) {
    if constexpr (std::is_same_v<T, float>) {
      transpose(isa, channels, taps, from + row, taps, to + row, channels);
    } else {
      transpose(isa, channels, taps, from + row, taps, to + row, channels, 0);
    }
  }
}

/// Its outputs are [taps][channels].
class TapProduct : public Convolution {
 public:
  TapProduct(const ConvolutionDescription& description, Index taps)
      : Convolution(description), taps_(taps) {}

  void prepare(const Machine& machine, WeightStore& store) override {
    SourceFilters& filters = description().filters;
    std::vector<float> reordered(filters.inputs * filters.outputs);
    put_taps_first(machine.cpu.isa, filters, taps_, filters.weights, reordered.data());
    filters.weights = reordered.data();
    Convolution::prepare(machine, store);
  }

 private:
  Index taps_;
};

class QuantizedTapProduct : public QuantizedConvolution {
 public:
  using QuantizedConvolution::QuantizedConvolution;

  void prepare(const Machine& machine, WeightStore& store) override {
    const Tensor& integers = weights().integers();
    Tensor reordered(integers.type(), integers.shape());
    put_taps_first(machine.cpu.isa, description().filters,
                   description().filters.outputs / integers.shape()[1],
                   static_cast<const std::uint8_t*>(integers.data()),
                   static_cast<std::uint8_t*>(reordered.data()));
    weights().set_integers(reordered);
    QuantizedConvolution::prepare(machine, store);
  }
};

/// The layer, and the value that it reads.
std::pair<std::shared_ptr<Layer>, Value*> make_product(const Node& node, const Lowering& lowering,
                                                       const Dims& window,
                                                       std::span<const float> bias) {
  const Index taps = window.h * window.w;
  ConvolutionDescription description{
      .filters = {nullptr, taps * window.c, window.n}, .bias = bias, .transposed = true};
  const Lowering::Dequantized* input = lowering.dequantized(node.input(0));
  const QuantizedConstant* weights = lowering.quantized_constant(node.input(1));
  if (input != nullptr && weights != nullptr &&
      QuantizedConvolution::takes(description, *weights)) {
    return {std::make_shared<QuantizedTapProduct>(description, *weights, input->quantization),
            input->bytes};
  }
  description.filters.weights = lowering.floats(node.input(1)).data();
  return {std::make_shared<TapProduct>(description, taps), node.input(0)};
}

Index output_size(const Axis& axis, Index input, Index extra) {
  const Index size =
      (input - 1) * axis.stride + axis.extent() + extra - axis.pad_begin - axis.pad_end;
  if (size < 1)
    throw Error("its padding leaves nothing of an input of size " + std::to_string(input));
  return size;
}

OrDeclined<Lowered> lower_conv_transpose(const Node& node, const Lowering& lowering) {
  if (lowering.floats(node.input(1)).empty())
    return Declined{"its weights are not float32 or int8 constants"};
  const Integers& shape = lowering.weight_shape(node.input(1));
  const std::optional<int> rank = lowering.rank(node.input(0), shape.size());
  if (!rank || *rank == 2) return lowering.unsuitable(node.input(0));

  const Integers kernel(shape.begin() + 2, shape.end());
  const OrDeclined<WindowRule> rule = WindowRule::read(node, kernel);
  if (!rule) return rule.declined();
  Integers extra = node.get_ints("output_padding", Integers(kernel.size(), 0));
  const auto is_odd = [](Index each) { return each < 0 || each > INT16_MAX; };
  if (node.get_ints("kernel_shape", kernel) != kernel || extra.size() != kernel.size() ||
      std::ranges::any_of(extra, is_odd) || !rule->has_stated_padding() ||
      node.attribute("output_shape")) {
    return Declined{"it has SAME padding or an output_shape, or its attributes disagree"};
  }
  extra.insert(extra.begin(), 2 - extra.size(), 0);
  if (node.get_int("group", 1) != 1) return Declined{"it has groups"};
  const std::span<const float> bias = lowering.floats(node.input(2));
  if (node.input(2) && std::ssize(bias) != shape[1]) {
    return Declined{"its bias is not a constant with a value for each channel"};
  }
  const Dims window = dims_of(shape, Layout::channels_first);
  const Window stated = rule->stated();
  const bool tiles =
      extra == Integers{0, 0} && stated == Window{{window.h, window.h}, {window.w, window.w}};
  std::shared_ptr<Layer> product;
  Value* input = nullptr;
  std::tie(product, input) =
      make_product(node, lowering, window, bias.first(tiles ? bias.size() : 0));
  const Trace trace = [=, own_bias = std::vector(bias.begin(), bias.end())](Tracer& tracer) {
    if (std::ssize(tracer.shape(input)) != rank)
      throw Error("the input's axes do not match the weights'");
    const BufferId products =
        tracer.call(product, {tracer.place(input, Layout::channels_first, *rank)});
    const Dims dims = dims_of(tracer.shape(input), Layout::channels_first);
    if (!tiles) {
      const Dims output{dims.n, output_size(stated.y, dims.h, extra[0]),
                        output_size(stated.x, dims.w, extra[1]), window.c};
      return Placed{
          tracer.call(std::make_shared<TapSum>(stated, true, output, own_bias), {products}),
          StridedView::of(shape_of(output, *rank, Layout::channels_first), Layout::channels_first)};
    }
    const Integers taps{dims.n, dims.h, dims.w, window.h, window.w, window.c};
    const Dims output{dims.n, dims.h * window.h, dims.w * window.w, window.c};
    return Placed{products,
                  *StridedView::of(Integers{dims.n, dims.h, dims.w, window.h * window.w * window.c},
                                   Layout::channels_last)
                       .reshaped(taps)
                       ->transposed(Integers{0, 5, 1, 3, 2, 4})
                       .reshaped(shape_of(output, *rank, Layout::channels_first))};
  };
  return Lowered{product, {input}, *rank, *rank, Layout::channels_first, trace};
}

}  // namespace

Operators conv_transpose_operators() {
  return {{"ConvTranspose", lower_conv_transpose, Need::channels_first, AtRegionEnd::keep}};
}

}  // namespace ferry::cpu
