#pragma once

#include <map>
#include <mutex>

#include "cpu/layers/filters.h"
#include "cpu/layers/window.h"

namespace ferry::cpu {

/// Conv, or Gemm as a 1x1 convolution.
struct ConvolutionDescription {
  SourceFilters filters;
  WindowRule rule;
  std::span<const float> bias;  ///< Empty, one for all channels, or one for each.

  // For layers that are a plain GEMM.
  bool transposed = false;  ///< The weights are [inputs][outputs].
  float weight_scale = 1;
  float bias_scale = 1;
  std::span<const float> scales;  ///< Of the result: none, one, or one for each channel.

  Dims output_dims(const Dims& input) const;
  double flops(const Dims& output) const {
    return 2.0 * filters.filter_size() * output.c * output.pixels();
  }
  float scale(Index output) const { return scales.empty() ? 1 : scales[output % scales.size()]; }
  const float* pack_bias(const Machine& machine, WeightStore& store) const;

  /// Whether the input has so few channels, as an image does, that padding would waste most lanes.
  bool wants_dense_pixels() const;

  bool is_pointwise() const { return rule.stated() == Window{}; }
};

/// The algorithm is chosen for each size of input.
class Convolution : public Layer {
 public:
  explicit Convolution(const ConvolutionDescription& description) : description_(description) {}

  Traits traits() const override {
    return {.fuses_activation = true,
            .fuses_residual = true,
            .is_pointwise = description_.is_pointwise()};
  }
  double gain() const override;
  void prepare(const Machine& machine, WeightStore& store) override;
  Dims output_dims(std::span<const Dims> inputs) const override;
  std::optional<Window> prepadding(const Dims& input) const override;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 protected:
  ConvolutionDescription& description() { return description_; }

 private:
  bool is_depthwise() const { return description_.filters.is_depthwise(); }
  std::vector<Panel> pack(const Machine& machine, WeightStore& store) const;
  Job choose_algorithm(PackedConvolution convolution, const Operands& operands,
                       const Machine& machine, int threads) const;

  ConvolutionDescription description_;  ///< Its pointers dangle after prepare().
  WeightStore* store_ = nullptr;
  const float* bias_ = nullptr;
  const float* zeros_ = nullptr;
  const float* depthwise_weights_ = nullptr;
  std::vector<Panel> panels_;
  const GemmKernel* kernel_ = nullptr;  ///< For direct convolution.

  // By Winograd tile size, or 0 for bf16. Packed when an input size first needs them.
  mutable std::mutex derived_mutex_;
  mutable std::map<Index, std::vector<Panel>> derived_panels_;
};

}  // namespace ferry::cpu
