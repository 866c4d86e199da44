// A quantized convolution's weights, and the orders in which the integer kernels read them.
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
  /// For each output channel, what takes the input's zero point out of its sum.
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

  /// Whether Winograd's sums would stay within what it can recover, for any input at all.
  bool suits_winograd(Index tile_size) const;

  /// A tile size of 0 is for direct convolution, whose panels are [taps * inputs] deep.
  PackedIntegers pack(Index tile_size, int input_zero, const Machine& machine,
                      WeightStore& store) const;

  /// For a DotDepthwise. The direct packing must be of bytes.
  const std::int8_t* pack_taps(WeightStore& store) const;

  /// Less their zero points, as floats.
  std::vector<float> centred() const;

 private:
  template <typename T>
  void scatter(const Panel& panel, Index tap_size, Index width, T* packed) const;

  Packing choose_packing(Isa isa) const;

  SourceFilters shape_;
  Packing direct_packing_ = Packing::s16;
  std::vector<std::uint8_t> bytes_;  ///< [outputs][inputs / groups][taps], with 128 added to int8.
  std::vector<int> zeros_;           ///< For each output, like the next.
  std::vector<int> sums_;
  int least_ = 0;  ///< Of all weights, less their zero points.
  int most_ = 0;
  int heaviest_ = 0;  ///< The most that one filter's weights of one sign add up to.
};

/// A quantized convolution with its weights packed and its tensors placed.
struct IntegerConvolution {
  const PackedIntegers* weights = nullptr;
  Int8View input;
  Window window;
  Requantization output;
  const std::uint8_t* padding = nullptr;  ///< One input pixel that stands for zeros.
};

}  // namespace ferry::cpu
