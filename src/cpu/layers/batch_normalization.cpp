#include <cmath>

#include "cpu/kernels/elementwise.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

/// A BatchNormalization that was not folded into a convolution, such as DenseNet's pre-activation.
class BatchNormalization : public Layer {
 public:
  struct Statistics {
    std::span<const float> gain, offset, mean, variance;
  };

  BatchNormalization(const Statistics& statistics, float epsilon) {
    for (std::size_t c = 0; c < statistics.gain.size(); ++c) {
      scale_.push_back(statistics.gain[c] / std::sqrt(statistics.variance[c] + epsilon));
      shift_.push_back(statistics.offset[c] - statistics.mean[c] * scale_.back());
    }
    channels_ = std::ssize(scale_);
  }

  Traits traits() const override { return {.fuses_activation = true, .supports_in_place = true}; }

  void prepare(const Machine& machine, WeightStore& /*store*/) override {
    scale_.resize(machine.padded(channels_));
    shift_.resize(machine.padded(channels_));
  }

  Dims output_dims(std::span<const Dims> inputs) const override {
    if (inputs[0].c != channels_) {
      throw Error("the statistics are for " + std::to_string(channels_) +
                  " channels, but the input has " + std::to_string(inputs[0].c));
    }
    return inputs[0];
  }

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    const Dims dims = operands.output.dims;
    return job_over_bands("elementwise", 2.0 * dims.pixels() * dims.c, operands, {}, threads,
                          [this, isa = machine.cpu.isa, activation = operands.activation](
                              const View& input, const View& output, Range pixels) {
                            scale_channels(isa, input, scale_.data(),
                                           {shift_.data(), {}, activation}, output, pixels);
                          });
  }

 private:
  Index channels_;
  std::vector<float> scale_;
  std::vector<float> shift_;
};

OrDeclined<Lowered> lower_batch_normalization(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.rank(node.input(0));
  if (!rank) return lowering.unsuitable(node.input(0));
  if (node.get_int("training_mode", 0) != 0) return Declined{"it is in training mode"};
  if (node.get_int("spatial", 1) != 1) return Declined{"it has spatial=0"};
  const auto input = [&](std::size_t index) { return lowering.floats(node.input(index)); };
  for (const std::size_t index : {1, 2, 3, 4}) {
    if (input(index).empty() || input(index).size() != input(1).size()) {
      return Declined{"its statistics are not float32 constants of one length"};
    }
  }
  const BatchNormalization::Statistics statistics{input(1), input(2), input(3), input(4)};
  return Lowered{std::make_shared<BatchNormalization>(statistics, node.get_float("epsilon", 1e-5F)),
                 {node.input(0)},
                 *rank,
                 *rank};
}

}  // namespace

Operators batch_normalization_operators() {
  return {{"BatchNormalization", lower_batch_normalization, Need::channels_first}};
}

}  // namespace ferry::cpu
