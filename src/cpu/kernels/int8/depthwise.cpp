// Four input rows are interleaved so that each 32-bit lane holds one channel's column, and one dot
// product covers four taps. That permutes the channels, and Packer undoes it.
#include "cpu/kernels/int8/depthwise.h"

#include <cstring>

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/int8/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/int8/activate-inl.h"
#include "cpu/kernels/int8/bytes-inl.h"
#include "cpu/kernels/int8/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_ARCH_ARM_A64
namespace {

/// As many channels as there are bytes in a vector of `Reals`.
template <typename Reals, int Size, int Stride>
class Block {
  using Bytes = hn::Repartition<std::uint8_t, Reals>;
  using Sums = hn::RebindToSigned<Reals>;
  using Byte = hn::Vec<Bytes>;
  using Sum = hn::Vec<Sums>;
  using Real = hn::Vec<Reals>;
  static constexpr Index width = hn::MaxLanes(Bytes());
  static constexpr int groups = divide_up(Size, 4);
  static constexpr int unfinished = divide_up(Size, Stride);  ///< Outputs that share a column.

 public:
  HWY_INLINE Block(const DotDepthwise& depthwise, Range channels)
      : depthwise_(depthwise),
        channels_(channels),
        pack_(depthwise.output.bytes.quantization,
              depthwise.output.is_affine() ? depthwise.output.activation : Activation{}) {
    const Index stride = depthwise.input.dims.c;
    const auto* first = reinterpret_cast<const std::uint8_t*>(depthwise.weights) + channels.begin;
    const int zero = depthwise.input.quantization.zero;
    const Sum zeros = hn::BitCast(Sums(), hn::Set(Bytes(), (zero - dot_product_offset) & 255));
    for (Sum& offset : offsets_) offset = hn::Zero(Sums());
    for (int x = 0; x < Size; ++x) {
      for (int group = 0; group < groups; ++group) {
        Byte rows[4];
        for (int i = 0, y = 4 * group; i < 4; ++i, ++y)
          rows[i] =
              y < Size ? hn::LoadU(Bytes(), first + (y * Size + x) * stride) : hn::Zero(Bytes());
        interleave(rows, weights_[group][x]);
        for (int v = 0; v < 4; ++v)
          offsets_[v] = add_dot_products(offsets_[v], zeros, weights_[group][x][v]);
      }
    }
    for (Sum& offset : offsets_) offset = hn::Neg(offset);
    const float inverse = 1 / depthwise.output.bytes.quantization.scale;
    shuffle(depthwise.output.scales, depthwise.output.is_affine() ? inverse : 1, scales_);
    shuffle(depthwise.output.bias, depthwise.output.is_affine() ? inverse : 1, bias_);
    for (Real& factor : factors_) factor = hn::Set(Reals(), inverse);
    if (depthwise.output.factors != nullptr) shuffle(depthwise.output.factors, inverse, factors_);
  }

  HWY_INLINE void convolve_row(Index n, Index y) const {
    const Int8View input = depthwise_.input;
    const Int8View bytes = depthwise_.output.bytes;
    const View floats = depthwise_.output.floats;
    const Activation activation = depthwise_.output.activation;
    const bool is_affine = depthwise_.output.is_affine();
    const Dims output = depthwise_.output.dims();
    const std::uint8_t* rows[Size];
    FERRY_UNROLL
    for (int tap = 0; tap < Size; ++tap) {
      const Index row = depthwise_.window.y.source(y, tap);
      rows[tap] = row >= 0 && row < input.dims.h ? input.at(n, row, 0) + channels_.begin : nullptr;
    }
    const Byte zero = hn::Set(Bytes(), input.quantization.zero);
    const Index count = round_up(channels_.size(), lanes);
    Index pixel = (n * output.h + y) * output.w;

    // Each input column is added to all the outputs that use it; sums[0] is the newest.
    Sum sums[unfinished][4];
    FERRY_UNROLL
    for (int i = 0; i < 4 * unfinished; ++i) sums[i / 4][i % 4] = hn::Zero(Sums());
    Index column = -depthwise_.window.x.pad_begin;
    for (Index x = 1 - unfinished; x < output.w; ++x) {
      FERRY_UNROLL
      for (int v = 0; v < 4; ++v) {
        FERRY_UNROLL
        for (int age = unfinished - 1; age > 0; --age) sums[age][v] = sums[age - 1][v];
        sums[0][v] = offsets_[v];
      }
      FERRY_UNROLL
      for (int tap = 0; tap < Stride; ++tap, ++column) {
        const bool inside =
            static_cast<std::size_t>(column) < static_cast<std::size_t>(input.dims.w);
        add_column(sums, tap, [&](int row) HWY_ATTR {
          if (HWY_UNLIKELY(!inside || rows[row] == nullptr)) return zero;
          return hn::LoadU(Bytes(), rows[row] + column * input.stride);
        });
      }
      if (x < 0) continue;
      Real reals[4];
      FERRY_UNROLL
      for (int v = 0; v < 4; ++v)
        reals[v] = hn::ConvertTo(Reals(), sums[unfinished - 1][v]) * scales_[v] + bias_[v];
      if (!is_affine) {
        with_activation(activation, [&](const auto& activate) HWY_ATTR {
          FERRY_UNROLL
          for (Real& real : reals) real = activate(real);
        });
        if (floats.data != nullptr) {
          store_unshuffled(reals, floats.pixel(pixel++) + channels_.begin, count);
          continue;
        }
        FERRY_UNROLL
        for (int v = 0; v < 4; ++v) reals[v] *= factors_[v];
      }
      hn::StoreN(pack_(reals[0], reals[1], reals[2], reals[3]), Bytes(),
                 bytes.pixel(pixel++) + channels_.begin, count);
    }
  }

 private:
  /// Block b of 128 bits in vector v holds the channels from 16 b + 4 v.
  static HWY_INLINE void store_unshuffled(Real (&reals)[4], float* to, Index count) {
    constexpr Index each = width / 4;
    if constexpr (each == 8) {
      const Real blocks[] = {hn::ConcatLowerLower(Reals(), reals[1], reals[0]),
                             hn::ConcatLowerLower(Reals(), reals[3], reals[2]),
                             hn::ConcatUpperUpper(Reals(), reals[1], reals[0]),
                             hn::ConcatUpperUpper(Reals(), reals[3], reals[2])};
      FERRY_UNROLL
      for (int v = 0; v < 4; ++v) reals[v] = blocks[v];
    }
#if HWY_TARGET == HWY_AVX3
    if constexpr (each == 16) {
      const auto evens = [](Real a, Real b) HWY_ATTR {
        return Real{_mm512_maskz_shuffle_f32x4(0xffff, a.raw, b.raw, 0x88)};
      };
      const auto odds = [](Real a, Real b) HWY_ATTR {
        return Real{_mm512_maskz_shuffle_f32x4(0xffff, a.raw, b.raw, 0xdd)};
      };
      const Real halves[] = {evens(reals[0], reals[1]), evens(reals[2], reals[3]),
                             odds(reals[0], reals[1]), odds(reals[2], reals[3])};
      reals[0] = evens(halves[0], halves[1]);
      reals[1] = evens(halves[2], halves[3]);
      reals[2] = odds(halves[0], halves[1]);
      reals[3] = odds(halves[2], halves[3]);
    }
#endif
    FERRY_UNROLL
    for (int v = 0; v < 4; ++v) {
      if (v * each < count) hn::StoreU(reals[v], Reals(), to + v * each);
    }
  }

  static HWY_INLINE void interleave(const Byte (&rows)[4], Sum (&columns)[4]) {
    const hn::Repartition<std::uint16_t, Reals> words;
    const auto as_words = [&](Byte bytes) HWY_ATTR { return hn::BitCast(words, bytes); };
    const auto top_low = as_words(hn::InterleaveLower(Bytes(), rows[0], rows[1]));
    const auto top_high = as_words(hn::InterleaveUpper(Bytes(), rows[0], rows[1]));
    const auto bottom_low = as_words(hn::InterleaveLower(Bytes(), rows[2], rows[3]));
    const auto bottom_high = as_words(hn::InterleaveUpper(Bytes(), rows[2], rows[3]));
    columns[0] = hn::BitCast(Sums(), hn::InterleaveLower(words, top_low, bottom_low));
    columns[1] = hn::BitCast(Sums(), hn::InterleaveUpper(words, top_low, bottom_low));
    columns[2] = hn::BitCast(Sums(), hn::InterleaveLower(words, top_high, bottom_high));
    columns[3] = hn::BitCast(Sums(), hn::InterleaveUpper(words, top_high, bottom_high));
  }

  /// Permutes per-channel values to match the accumulators, and multiplies them.
  HWY_INLINE void shuffle(const float* reals, float factor, Real (&result)[4]) const {
    HWY_ALIGN float shuffled[4][width / 4]{};
    for (Index c = 0; c < channels_.size(); c += 4)
      std::memcpy(&shuffled[c / 4 % 4][c / 16 * 4], reals + channels_.begin + c, 4 * sizeof(float));
    for (int v = 0; v < 4; ++v)
      result[v] = hn::Load(Reals(), shuffled[v]) * hn::Set(Reals(), factor);
  }

  HWY_INLINE void add_column(Sum (&sums)[unfinished][4], int first_tap, const auto& read) const {
    FERRY_UNROLL
    for (int group = 0; group < groups; ++group) {
      Byte rows[4];
      FERRY_UNROLL
      for (int i = 0; i < 4; ++i) {  // Past the last row the weights are zero, so anything will do.
        rows[i] = 4 * group + i < Size ? read(4 * group + i) - hn::Set(Bytes(), dot_product_offset)
                                       : rows[0];
      }
      Sum columns[4];
      interleave(rows, columns);
      FERRY_UNROLL
      for (int age = 0; age < unfinished; ++age) {
        const int tap = first_tap + age * Stride;
        FERRY_UNROLL
        for (int v = 0; v < 4; ++v) {
          if (tap < Size)
            sums[age][v] = add_dot_products(sums[age][v], columns[v], weights_[group][tap][v]);
        }
      }
    }
  }

  const DotDepthwise& depthwise_;
  Range channels_;
  Packer<Reals> pack_;
  Sum weights_[groups][Size][4];
  Sum offsets_[4];  ///< The correction for the input's zero point.
  Real scales_[4];
  Real bias_[4];
  Real factors_[4];  ///< From the activation's result to the output's steps.
};

template <typename Reals, int Size, int Stride>
HWY_NOINLINE void convolve_block(const DotDepthwise depthwise, Range rows, Range channels) {
  const Block<Reals, Size, Stride> block(depthwise, channels);
  const Index height = depthwise.output.dims().h;
  for (Index row = rows.begin; row < rows.end; ++row)
    block.convolve_row(row / height, row % height);
}

template <typename Reals>
auto choose_kernel(const Axis& axis) {
  if (axis.kernel == 3)
    return axis.stride == 1 ? convolve_block<Reals, 3, 1> : convolve_block<Reals, 3, 2>;
  return axis.stride == 1 ? convolve_block<Reals, 5, 1> : convolve_block<Reals, 5, 2>;
}

}  // namespace

void convolve_by_dots(const DotDepthwise& depthwise, Range rows, Range channels) {
  using Half = hn::FixedTag<float, lanes == 16 ? 8 : lanes>;
  for (Index first = channels.begin; first < channels.end; first += 4 * lanes) {
    const Range part{first, std::min(first + 4 * lanes, channels.end)};
    const Axis& axis = depthwise.window.x;
    (part.size() > 2 * lanes ? choose_kernel<Floats>(axis) : choose_kernel<Half>(axis))(depthwise,
                                                                                        rows, part);
  }
}

#else
void convolve_by_dots(const DotDepthwise& /*depthwise*/, Range /*rows*/, Range /*channels*/) {
  std::abort();
}
#endif

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

bool suits_dot_depthwise(Isa isa, const Window& window, const Requantization& output) {
  const Axis& x = window.x;
  return has_dot_product(isa) && (x.kernel == 3 || x.kernel == 5) && window.y.kernel == x.kernel &&
         x.stride <= 2 && x.dilation == 1 && is_applied_in_registers(output.activation) &&
         output.residual.data == nullptr && output.float_residual.data == nullptr;
}

void convolve(Isa isa, const DotDepthwise& depthwise, Range rows, Range channels) {
  FERRY_FOR_ISA(isa, convolve_by_dots)(depthwise, rows, channels);
}

}  // namespace ferry::cpu
#endif
