#pragma once

#include "cpu/layers/convolution.h"
#include "cpu/layers/int8/filters.h"

namespace ferry::cpu {

/// A Conv, Gemm or MatMul with int8 inputs and weights. It accumulates exactly, and writes float,
/// or int8 if a QuantizeLinear is fused into it.
class QuantizedConvolution : public Layer {
 public:
  /// The most 8-bit products whose sum fits in 32 bits.
  static constexpr Index longest_sum = INT32_MAX / (255 * 255);

  /// Whether the scales factor out of the sums, and the sums fit in 32 bits.
  static bool takes(const ConvolutionDescription& description, const QuantizedConstant& weights);

  QuantizedConvolution(const ConvolutionDescription& description, const QuantizedConstant& weights,
                       const Quantization& input)
      : description_(description), weights_(weights), input_(input) {}

  Traits traits() const override {
    return {
        .fuses_activation = true, .requantizes = true, .is_pointwise = description_.is_pointwise()};
  }
  /// Its sums are exact on any CPU, where ONNX Runtime's may saturate.
  double gain() const override { return 1; }
  void prepare(const Machine& machine, WeightStore& store) override;
  Dims output_dims(std::span<const Dims> inputs) const override {
    return description_.output_dims(inputs[0]);
  }
  std::optional<Window> prepadding(const Dims& input) const override;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 protected:
  virtual Requantization epilogue_of(const Operands& operands) const;

  ConvolutionDescription& description() { return description_; }
  QuantizedConstant& weights() { return weights_; }
  /// After prepare(), what an input of all ones gives in this channel, before the bias.
  float weight_sum(Index output) const { return filters_->sum(output) * scales_[output]; }

 private:
  Job choose_algorithm(IntegerConvolution convolution, const Machine& machine, int threads) const;

  // The pointers in these two dangle after prepare().
  ConvolutionDescription description_;
  QuantizedConstant weights_;

  Quantization input_;
  WeightStore* store_ = nullptr;
  std::optional<IntegerFilters> filters_;
  const float* scales_ = nullptr;
  const float* bias_ = nullptr;
  const std::uint8_t* padding_ = nullptr;
  const float* depthwise_weights_ = nullptr;
  const std::int8_t* depthwise_taps_ = nullptr;

  // By Winograd tile size, or 0 for direct. Packed when an input size first needs them.
  mutable std::mutex packed_mutex_;
  mutable std::map<Index, PackedIntegers> packed_;
};

}  // namespace ferry::cpu
