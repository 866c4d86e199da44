#include "cpu/kernels/normalize.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

class LayerNormalization : public Layer {
 public:
  LayerNormalization(std::span<const float> scale, std::span<const float> shift, float epsilon)
      : scale_(scale.begin(), scale.end()),
        shift_(shift.begin(), shift.end()),
        channels_(std::ssize(scale)),
        epsilon_(epsilon) {}

  Traits traits() const override { return {.supports_in_place = true, .is_pointwise = true}; }

  void prepare(const Machine& machine, WeightStore& /*store*/) override {
    scale_.resize(machine.padded(channels_));
    shift_.resize(machine.padded(channels_));
  }

  Dims output_dims(std::span<const Dims> inputs) const override {
    if (inputs[0].c != channels_) {
      throw Error("the scale has " + std::to_string(channels_) +
                  " elements, but the input's last axis has " + std::to_string(inputs[0].c));
    }
    return inputs[0];
  }

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    return job_over_bands(
        "normalize", 7.0 * operands.output.dims.pixels() * channels_, operands, {}, threads,
        [this, isa = machine.cpu.isa](const View& input, const View& output, Range pixels) {
          normalize(isa, input, scale_.data(), shift_.data(), epsilon_, output, pixels);
        });
  }

 private:
  std::vector<float> scale_;
  std::vector<float> shift_;
  Index channels_;
  float epsilon_;
};

OrDeclined<Lowered> lower_layer_normalization(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.any_rank(node.input(0));
  const auto axis = node.get_int("axis", -1);
  const std::span<const float> scale = lowering.floats(node.input(1));
  const auto is_one_row = [&](const Value* weight) {
    return lowering.floats(weight).size() == scale.size() &&
           lowering.weight_shape(weight).size() == 1;
  };
  if (!rank) return lowering.unsuitable(node.input(0));
  if (axis != -1 && axis != *rank - 1) return Declined{"it normalizes more than the last axis"};
  // A scale of one element would broadcast over any number of channels.
  if (scale.size() < 2 || !is_one_row(node.input(1)) ||
      (node.input(2) && !is_one_row(node.input(2)))) {
    return Declined{"its scale and bias are not constants with a value for each channel"};
  }
  return Lowered{std::make_shared<LayerNormalization>(scale, lowering.floats(node.input(2)),
                                                      node.get_float("epsilon", 1e-5F)),
                 {node.input(0)},
                 *rank,
                 *rank,
                 Layout::channels_last};
}

}  // namespace

Operators layer_normalization_operators() {
  return {{"LayerNormalization", lower_layer_normalization, Need::channels_last}};
}

}  // namespace ferry::cpu
