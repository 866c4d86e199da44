#include "cpu/kernels/depthwise.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/depthwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/int8/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

// 7 accumulators + a filter row of 7 + 1 input fit in 16 registers.
constexpr int tile_width = 7;

/// Steps along a row of pixels, updating the base only every fourth one; g++ would otherwise keep
/// each offset on the stack. The first pixel may lie outside the image.
template <typename T>
class Walk {
 public:
  HWY_INLINE Walk(std::uintptr_t first, Index bytes) : base_(first), bytes_(bytes) {}

  /// To be called for every column in turn.
  HWY_INLINE T* operator()(int column) {
    if (column % 4 == 0 && column > 0) base_ += 4 * bytes_;
    if (column % 4 == 0) base_ = opaque(base_);
    return reinterpret_cast<T*>(base_ + column % 4 * bytes_);  // NOLINT(*-int-to-ptr)
  }

 private:
  std::uintptr_t base_;
  Index bytes_;
};

std::uintptr_t address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

/// Up to seven adjacent output pixels, for a range of channels.
template <typename T>
struct Tile {
  std::uintptr_t corner = 0;  ///< The input at the first tap of the first valid filter row.
  Index pixel_bytes = 0;
  Index row_bytes = 0;
  Index rows = 0;                  ///< Filter rows that fall inside the image.
  Range columns;                   ///< Those inside the image, counted from the corner.
  int zero = 0;                    ///< The zero point, for int8.
  const float* weights = nullptr;  ///< From that first row.
  Index taps = 0;
  Axis axis;

  Index count = 0;
  Index channels = 0;
  const float* bias = nullptr;  ///< Float only, like the next three.
  const float* residual = nullptr;
  Index residual_stride = 0;
  Activation activation;
  float* output = nullptr;
  Index output_stride = 0;

  HWY_INLINE bool has(Index column) const {
    return column >= columns.begin && column < columns.end;
  }

  HWY_INLINE Vector read(const T* from) const {
    if constexpr (std::is_same_v<T, float>) {
      return load(from);
    } else {
      return hn::ConvertTo(Floats(), load_widened(from) - hn::Set(Integers(), zero));
    }
  }
};

/// Accumulates one filter row. With a fixed width and stride, each input is loaded once for all the
/// outputs that use it. `Width` 0 takes any window. In a `Whole` tile, only the outer half of a
/// window can lie in the padding.
template <int Width, int Stride, bool Whole, typename T>
HWY_INLINE void add_row(Vector (&sums)[tile_width], const Tile<T>& tile, std::uintptr_t row,
                        const float* filter) {
  if constexpr (Width == 0) {
    for (Index tap = 0; tap < tile.axis.kernel; ++tap) {
      const Vector weight = load(filter + tap * lanes);
      const Index first = tap * tile.axis.dilation;
      Walk<const T> walk(row + first * tile.pixel_bytes, tile.axis.stride * tile.pixel_bytes);
      FERRY_UNROLL
      for (int x = 0; x < tile_width; ++x) {
        const T* from = walk(x);
        if (tile.has(first + x * tile.axis.stride))
          sums[x] = hn::MulAdd(tile.read(from), weight, sums[x]);
      }
    }
  } else {
    constexpr int span = (tile_width - 1) * Stride + Width;
    Vector weights[Width];
    FERRY_UNROLL
    for (int tap = 0; tap < Width; ++tap) weights[tap] = load(filter + tap * lanes);
    Walk<const T> walk(row, tile.pixel_bytes);
    FERRY_UNROLL
    for (int column = 0; column < span; ++column) {
      const T* from = walk(column);
      if ((!Whole || column < Width / 2) && column < tile.columns.begin) continue;
      if ((!Whole || column >= span - Width / 2) && column >= tile.columns.end) continue;
      const Vector value = tile.read(from);
      FERRY_UNROLL
      for (int x = 0; x < tile_width; ++x) {
        const int tap = column - x * Stride;
        if (tap >= 0 && tap < Width) sums[x] = hn::MulAdd(value, weights[tap], sums[x]);
      }
    }
  }
}

template <int Width, int Stride, bool Whole, typename T>
void convolve_tile(const Tile<T>& given) {
  constexpr bool is_float = std::is_same_v<T, float>;
  const Tile<T> tile = given;
  const Vector low = splat(tile.activation.low);
  const Vector high = splat(tile.activation.high);
  for (Index c = 0; c < tile.channels; c += lanes) {
    Vector sums[tile_width];
    const Vector bias = is_float ? load(tile.bias + c) : splat(0);
    FERRY_UNROLL
    for (int x = 0; x < tile_width; ++x) sums[x] = bias;
    const float* filter = tile.weights + c * tile.taps;
    std::uintptr_t row = tile.corner + c * sizeof(T);
    for (Index y = tile.rows; y > 0; --y, row += tile.row_bytes) {
      add_row<Width, Stride, Whole>(sums, tile, row, filter);
      filter += (Width > 0 ? Width : tile.axis.kernel) * lanes;
    }
    Walk<float> walk(address(tile.output + c), tile.output_stride * sizeof(float));
    FERRY_UNROLL
    for (int x = 0; x < tile_width; ++x) {
      float* to = walk(x);
      if (!Whole && x >= tile.count) continue;
      Vector sum = sums[x];
      if (!Whole && tile.residual != nullptr)
        sum += load(tile.residual + x * tile.residual_stride + c);
      store(is_float ? clamp(sum, low, high) : sum, to);
    }
  }
}

template <int Width, int Stride, typename T>
void convolve_known(const Tile<T>& tile) {
  constexpr int span = (tile_width - 1) * Stride + Width;
  const bool whole = tile.count == tile_width && tile.columns.begin <= Width / 2 &&
                     tile.columns.end >= span - Width / 2 && tile.residual == nullptr;
  (whole ? convolve_tile<Width, Stride, true, T> : convolve_tile<Width, Stride, false, T>)(tile);
}

template <typename T>
auto choose_kernel(const Axis& axis) -> void (*)(const Tile<T>&) {
  switch (axis.dilation == 1 && axis.stride <= 2 ? axis.kernel : 0) {
    case 3: return axis.stride == 1 ? convolve_known<3, 1, T> : convolve_known<3, 2, T>;
    case 5: return axis.stride == 1 ? convolve_known<5, 1, T> : convolve_known<5, 2, T>;
    case 7: return axis.stride == 1 ? convolve_known<7, 1, T> : convolve_known<7, 2, T>;
    default: return convolve_tile<0, 0, false, T>;
  }
}

/// Sets the tile's input fields for each position in turn, and calls `compute(first pixel)`.
template <typename T>
HWY_INLINE void for_each_tile(Tile<T>& tile, const ViewOf<T>& input, const Window& window,
                              const float* weights, const Dims& output, Range rows, Range channels,
                              const auto& compute) {
  tile.pixel_bytes = input.stride * sizeof(T);
  tile.row_bytes = window.y.dilation * input.dims.w * tile.pixel_bytes;
  tile.taps = window.taps();
  tile.axis = window.x;
  tile.channels = channels.size();
  Index n = rows.begin / output.h;
  for (Index row = rows.begin, y = row - n * output.h; row < rows.end; ++row, ++y) {
    if (y == output.h) {
      y = 0;
      ++n;
    }
    const Range taps = window.y.taps_inside(y, input.dims.h);
    const T* start = taps.size() > 0 ? input.at(n, window.y.source(y, taps.begin), 0) : input.data;
    tile.rows = taps.size();
    tile.weights = weights + channels.begin * tile.taps + taps.begin * window.x.kernel * lanes;
    for (Index x = 0; x < output.w; x += tile_width) {
      const Index left = window.x.source(x, 0);
      tile.corner = address(start + channels.begin) + left * tile.pixel_bytes;
      tile.columns = {-left, input.dims.w - left};
      tile.count = std::min<Index>(tile_width, output.w - x);
      compute(row * output.w + x);
    }
  }
}

}  // namespace

void convolve(const Depthwise& depthwise, Range rows, Range channels) {
  const auto& [input, output, window, weights, epilogue] = depthwise;
  const auto kernel = choose_kernel<float>(window.x);
  Tile<float> tile{.residual_stride = epilogue.residual.stride,
                   .activation = epilogue.activation,
                   .output_stride = output.stride};
  tile.bias = epilogue.bias + channels.begin;
  for_each_tile(
      tile, input, window, weights, output.dims, rows, channels, [&](Index pixel) HWY_ATTR {
        const View& residual = depthwise.epilogue.residual;
        if (residual.data != nullptr) tile.residual = residual.pixel(pixel) + channels.begin;
        tile.output = depthwise.output.pixel(pixel) + channels.begin;
        kernel(tile);
        finish(tile.activation, tile.output, tile.output_stride, tile.count, tile.channels);
      });
}

void convolve_int8(Isa isa, const Int8Depthwise& depthwise, Range rows, Range channels) {
  // Several tiles are requantized together, while their sums are still in L1.
  constexpr Index room = 4096;
  constexpr Index most_channels = 256;
  HWY_ALIGN float sums[room];
  const auto kernel = choose_kernel<std::uint8_t>(depthwise.window.x);
  const Dims& output = depthwise.output.dims();
  for (Index first = channels.begin; first < channels.end; first += most_channels) {
    const Range part{first, std::min(first + most_channels, channels.end)};
    const Index stride = round_up(part.size(), lanes);
    Tile<std::uint8_t> tile{.zero = depthwise.input.quantization.zero, .output_stride = stride};
    Range waiting{rows.begin * output.w, rows.begin * output.w};
    for_each_tile<std::uint8_t>(
        tile, depthwise.input, depthwise.window, depthwise.weights, output, rows, part,
        [&](Index pixel) HWY_ATTR {
          tile.output = sums + waiting.size() * stride;
          kernel(tile);
          waiting.end = pixel + tile.count;
          if ((waiting.size() + tile_width) * stride <= room && waiting.end < rows.end * output.w)
            return;
          requantize(isa, Sums<float>{sums, stride, waiting, part}, depthwise.output);
          waiting.begin = waiting.end;
        });
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void convolve(Isa isa, const Depthwise& depthwise, Range rows, Range channels) {
  FERRY_FOR_ISA(isa, convolve)(depthwise, rows, channels);
}

void convolve(Isa isa, const Int8Depthwise& depthwise, Range rows, Range channels) {
  FERRY_FOR_ISA(isa, convolve_int8)(isa, depthwise, rows, channels);
}

}  // namespace ferry::cpu
#endif
