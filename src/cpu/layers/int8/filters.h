// Packing a quantized convolution's weights for the int8 kernels.
#pragma once

#include "cpu/kernels/int8/convert.h"
#include "cpu/kernels/int8/gemm.h"
#include "cpu/layers/filters.h"
#include "cpu/layers/int8/constant.h"

namespace ferry::cpu {

using IntegerPanel = PanelOf<std::int32_t>;

/// Weights for one algorithm.
struct PackedIntegers {
  const Int8GemmKernel* kernel = nullptr;
  std::vector<IntegerPanel> panels;
  std::vector<std::vector<Remainder>> remainders;  ///< For each panel.
  /// The correction for the input's zero point, for each output channel.
  const std::int32_t* offsets = nullptr;
};

/// A copy of the model's weights, a byte each.
class IntegerFilters {
 public:
  /// With `transposed`, the weights are [inputs][outputs].
  IntegerFilters(const SourceFilters& shape, const QuantizedConstant& weights, bool transposed,
                 Isa isa);

  const SourceFilters& shape() const { return shape_; }

  /// The fastest that the instruction set and the weights allow.
  Packing direct_packing() const { return direct_packing_; }

  /// Whether integer Winograd is exact with these weights, for every possible input.
  bool suits_winograd(Index tile_size) const;

  /// A tile size of 0 is for direct convolution, whose panels are [taps * inputs] deep.
  PackedIntegers pack(Index tile_size, int input_zero, const Machine& machine,
                      WeightStore& store) const;

  /// Nothing can be packed afterwards.
  void release_weights() { bytes_ = std::vector<std::uint8_t>(); }

  /// The sum of one output's weights, minus their zero point.
  int sum(Index output) const { return sums_[output]; }
  bool fits_int8() const { return least_ >= -128 && most_ <= 127; }

  /// For a DotDepthwise. Needs fits_int8().
  const std::int8_t* pack_taps(WeightStore& store) const;

  /// The weights minus their zero points, as floats.
  std::vector<float> centred() const;

 private:
  template <std::size_t Group, typename T>
  void scatter(const Panel& panel, Index tap_size, Index width, T* packed) const;

  Packing choose_packing(Isa isa) const;

  SourceFilters shape_;
  Packing direct_packing_ = Packing::s16;
  std::vector<std::uint8_t> bytes_;  ///< [outputs][inputs / groups][taps], with 128 added to int8.
  std::vector<int> zeros_;           ///< Per output channel, as is `sums_`.
  std::vector<int> sums_;
  int least_ = 0;  ///< Over all weights, minus zero points.
  int most_ = 0;
  int heaviest_ = 0;  ///< The largest sum of one filter's same-sign weights.
};

/// A quantized convolution with its weights packed and its tensors placed.
struct IntegerConvolution {
  const PackedIntegers* weights = nullptr;
  Int8View input;
  Window window;
  Requantization output;
  const std::uint8_t* padding = nullptr;  ///< One input pixel filled with the zero point.
  LiveRows live;
};

/// The same epilogue, with its output where a band has it.
inline Requantization moved_to(Requantization output, const View& band) {
  output.bytes = moved_to(output.bytes, band);
  output.floats = moved_to(output.floats, band);
  return output;
}

}  // namespace ferry::cpu
