// A ConvTranspose whose stride equals its kernel, as in a U-Net, is a 1x1 convolution followed by
// depth-to-space.
#include "cpu/kernels/transpose.h"
#include "cpu/layers/convolution.h"
#include "cpu/layers/lowering.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

/// Its outputs are [taps][channels].
class TapProduct : public Convolution {
 public:
  /// The weights are [inputs][channels][taps].
  TapProduct(const float* weights, std::span<const float> bias, Index inputs, Index channels,
             Index taps)
      : Convolution(
            {.filters = {nullptr, taps * channels, inputs}, .bias = bias, .transposed = true}),
        weights_(weights),
        taps_(taps) {}

  void prepare(const Machine& machine, WeightStore& store) override {
    SourceFilters& filters = description().filters;
    std::vector<float> reordered(filters.inputs * filters.outputs);
    for (Index row = 0; row < std::ssize(reordered); row += filters.outputs) {
      transpose(machine.cpu.isa, filters.outputs / taps_, taps_, weights_ + row, taps_,
                &reordered[row], filters.outputs / taps_);
    }
    filters.weights = reordered.data();
    Convolution::prepare(machine, store);
  }

 private:
  const float* weights_;  ///< Dangles after prepare().
  Index taps_;
};

OrDeclined<Lowered> lower_conv_transpose(const Node& node, const Lowering& lowering) {
  const std::span<const float> weights = lowering.floats(node.input(1));
  if (weights.empty()) return Declined{"its weights are not float32 or int8 constants"};
  const Integers& shape = lowering.weight_shape(node.input(1));
  const std::optional<int> rank = lowering.rank(node.input(0), shape.size());
  if (!rank || *rank == 2) return lowering.unsuitable(node.input(0));

  const Integers kernel(shape.begin() + 2, shape.end());
  const auto all_are = [&](const char* key, Index value) {
    const auto stated = node.get_ints(key);
    return std::ranges::count(stated, value) == std::ssize(stated);
  };
  const std::span<const float> bias = lowering.floats(node.input(2));
  if (node.get_ints("strides", Integers(kernel.size(), 1)) != kernel ||
      node.get_ints("kernel_shape", kernel) != kernel) {
    return Declined{"its stride differs from its kernel"};
  }
  if (!all_are("pads", 0) || !all_are("output_padding", 0) || !all_are("dilations", 1) ||
      node.attribute("output_shape")) {
    return Declined{"it has padding, a dilation or an output_shape"};
  }
  if (node.get_int("group", 1) != 1) return Declined{"it has groups"};
  if (node.input(2) && std::ssize(bias) != shape[1]) {
    return Declined{"its bias is not a constant with a value for each channel"};
  }
  const Dims window = dims_of(shape, Layout::channels_first);
  const auto product =
      std::make_shared<TapProduct>(weights.data(), bias, window.n, window.c, window.h * window.w);
  const Trace trace = [=, input = node.input(0)](Tracer& tracer) {
    if (std::ssize(tracer.shape(input)) != rank)
      throw Error("the input's axes do not match the weights'");
    const BufferId products =
        tracer.call(product, {tracer.place(input, Layout::channels_first, *rank)});
    const Dims dims = dims_of(tracer.shape(input), Layout::channels_first);
    const Integers taps{dims.n, dims.h, dims.w, window.h, window.w, window.c};
    const Dims output{dims.n, dims.h * window.h, dims.w * window.w, window.c};
    return Placed{products,
                  *StridedView::of(Integers{dims.n, dims.h, dims.w, window.h * window.w * window.c},
                                   Layout::channels_last)
                       .reshaped(taps)
                       ->transposed(Integers{0, 5, 1, 3, 2, 4})
                       .reshaped(shape_of(output, *rank, Layout::channels_first))};
  };
  return Lowered{product, {node.input(0)}, *rank, *rank, Layout::channels_first, trace};
}

}  // namespace

Operators conv_transpose_operators() {
  return {{"ConvTranspose", lower_conv_transpose, Need::channels_first, AtRegionEnd::keep}};
}

}  // namespace ferry::cpu
