#include "cpu/kernels/pool.h"

#include <span>

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/pool.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/int8/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

/// Independent accumulators, to hide the latency of each step.
constexpr int abreast = 4;

/// The part of a window that is inside the image.
template <typename T>
struct Patch {
  const T* data;
  Index rows;
  Index row_stride;
  Index columns;
  Index column_stride;
};

template <bool Max, int Vectors>
HWY_INLINE void reduce(const Patch<float>& patch, Index c, float scale, float* result) {
  Vector totals[Vectors];
  FERRY_UNROLL
  for (Vector& total : totals) total = splat(Max ? std::numeric_limits<float>::lowest() : 0);
  for (Index y = 0; y < patch.rows; ++y) {
    for (Index x = 0; x < patch.columns; ++x) {
      const float* from = patch.data + y * patch.row_stride + x * patch.column_stride + c;
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Vector value = load(from + v * lanes);
        totals[v] = Max ? hn::Max(totals[v], value) : totals[v] + value;
      }
    }
  }
  FERRY_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    store(Max ? totals[v] : totals[v] * splat(scale), result + v * lanes);
  }
}

template <bool Max>
HWY_INLINE void reduce_channels(const Patch<float>& patch, Index channels, float scale,
                                float* result) {
  Index c = 0;
  for (; c + (abreast - 1) * lanes < channels; c += abreast * lanes) {
    reduce<Max, abreast>(patch, c, scale, result + c);
  }
  for (; c < channels; c += lanes) reduce<Max, 1>(patch, c, scale, result + c);
}

/// Calls `reduce(patch, divisor, result)` for each output pixel.
template <typename T>
HWY_INLINE void for_each_patch(Pooling pooling, const Window& window, const ViewOf<T>& input,
                               const ViewOf<T>& output, Range pixels, const auto& reduce) {
  while (pixels.size() > 0) {
    const Run run = take_run(pixels, output.dims);
    const Range rows = window.y.taps_inside(run.y, input.dims.h);
    for (Index x = run.x; x < run.x + run.count; ++x) {
      const Range columns = window.x.taps_inside(x, input.dims.w);
      const Index taps = rows.size() * columns.size();
      const T* corner = taps > 0 ? input.at(run.n, window.y.source(run.y, rows.begin),
                                            window.x.source(x, columns.begin))
                                 : input.data;
      const Patch<T> patch{corner, rows.size(), window.y.dilation * input.dims.w * input.stride,
                           columns.size(), window.x.dilation * input.stride};
      const Index divisor =
          pooling == Pooling::average_padded ? window.taps() : std::max<Index>(taps, 1);
      reduce(patch, divisor, output.at(run.n, run.y, x));
    }
  }
}

/// Folds `step(total, bytes)` over the patch, from channel `c`.
HWY_INLINE auto fold(const Patch<std::uint8_t>& patch, Index c, auto total, const auto& step) {
  for (Index y = 0; y < patch.rows; ++y) {
    const std::uint8_t* from = patch.data + y * patch.row_stride + c;
    for (Index x = 0; x < patch.columns; ++x) total = step(total, from + x * patch.column_stride);
  }
  return total;
}

template <typename Bytes>
HWY_INLINE void write_largest(const Patch<std::uint8_t>& patch, Index c, std::uint8_t* result) {
  const auto step = [](hn::Vec<Bytes> largest, const std::uint8_t* from)
                        HWY_ATTR { return hn::Max(largest, hn::LoadU(Bytes(), from)); };
  hn::StoreU(fold(patch, c, hn::Zero(Bytes()), step), Bytes(), result + c);
}

}  // namespace

void pool(Pooling pooling, const Window& window, const View& input, const View& output,
          Range pixels) {
  const auto reduce = [&](const Patch<float>& patch, Index divisor, float* result) HWY_ATTR {
    if (pooling == Pooling::max) return reduce_channels<true>(patch, output.dims.c, 1, result);
    reduce_channels<false>(patch, output.dims.c, 1.0F / divisor, result);
  };
  for_each_patch(pooling, window, input, output, pixels, reduce);
}

void pool_int8(Pooling pooling, const Window& window, const Int8View& input, const Int8View& output,
               Range pixels) {
  const Index channels = output.dims.c;
  const auto largest = [=](const Patch<std::uint8_t>& patch, Index, std::uint8_t* result) HWY_ATTR {
    Index c = 0;
    for (; c + 3 * lanes < channels; c += 4 * lanes) {
      write_largest<hn::ScalableTag<std::uint8_t>>(patch, c, result);
    }
    for (; c < channels; c += lanes) write_largest<NarrowBytes>(patch, c, result);
  };
  if (pooling == Pooling::max)
    return for_each_patch(pooling, window, input, output, pixels, largest);

  const Quantizer quantizer(output.quantization);
  const auto mean = [&](const Patch<std::uint8_t>& patch, Index divisor,
                        std::uint8_t* result) HWY_ATTR {
    const auto zeros = hn::Set(Integers(), -input.quantization.zero * patch.rows * patch.columns);
    const auto add = [](hn::Vec<Integers> sum, const std::uint8_t* from)
                         HWY_ATTR { return sum + load_widened(from); };
    for (Index c = 0; c < channels; c += lanes) {
      const Vector sum = hn::ConvertTo(Floats(), fold(patch, c, zeros, add));
      quantizer.write(quotient(sum * splat(input.quantization.scale), splat(divisor)), result + c);
    }
  };
  for_each_patch(pooling, window, input, output, pixels, mean);
}

void sum_pixels(const View& input, Range pixels, Range channels, float scale, float* result) {
  // Summing in short blocks keeps a large image's mean accurate, and its reads sequential.
  constexpr Index stretch = 32;
  constexpr Index chunk = 1024;
  for (Index first = channels.begin; first < channels.end; first += chunk) {
    const Index count = std::min(chunk, channels.end - first);
    float* mean = result + first;
    HWY_ALIGN float part[chunk];
    HWY_ALIGN float lost[chunk];  // Kahan's correction.
    for (Index c = 0; c < count; c += lanes) {
      store(splat(0), mean + c);
      store(splat(0), lost + c);
    }
    for (Index pixel = pixels.begin; pixel < pixels.end; pixel += stretch) {
      const Patch<float> patch{input.pixel(pixel) + first, 1, 0,
                               std::min(stretch, pixels.end - pixel), input.stride};
      reduce_channels<false>(patch, count, scale, part);
      for (Index c = 0; c < count; c += lanes) {
        const Vector addend = load(part + c) + load(lost + c);
        const Vector sum = load(mean + c) + addend;
        store(hn::IfThenElseZero(hn::IsFinite(sum), addend - (sum - load(mean + c))), lost + c);
        store(sum, mean + c);
      }
    }
  }
}

void sum_squares(const View& input, Range pixels, Range channels, const float* means,
                 float* result) {
  constexpr Index stretch = 32;
  for (Index c = channels.begin; c < channels.end; c += lanes) store(splat(0), result + c);
  for (Index first = pixels.begin; first < pixels.end; first += stretch) {
    const Index count = std::min(stretch, pixels.end - first);
    for (Index c = channels.begin; c < channels.end; c += lanes) {
      const Vector mean = load(means + c);
      const float* from = input.pixel(first) + c;
      Vector sum = splat(0);
      for (Index i = 0; i < count; ++i, from += input.stride)
        sum += (load(from) - mean) * (load(from) - mean);
      store(load(result + c) + sum, result + c);
    }
  }
}

void sum_taps(const View input, const TapOffsets& rows, const TapOffsets& columns,
              const Epilogue epilogue, const View output, Range pixels) {
  const Vector low = splat(epilogue.activation.low);
  const Vector high = splat(epilogue.activation.high);
  const auto offsets_at = [](const TapOffsets& axis, Index place) {
    return std::span(axis.offsets.data() + axis.starts[place],
                     axis.offsets.data() + axis.starts[place + 1]);
  };
  while (pixels.size() > 0) {
    const Run run = take_run(pixels, output.dims);
    const float* image = input.at(run.n, 0, 0);
    const auto down = offsets_at(rows, run.y);
    float* first = output.at(run.n, run.y, run.x);
    for (Index i = 0; i < run.count; ++i) {
      const auto across = offsets_at(columns, run.x + i);
      for (Index c = 0; c < output.dims.c; c += lanes) {
        Vector sum = load(epilogue.bias + c);
        for (const Index row : down) {
          for (const Index column : across) sum += load(image + row + column + c);
        }
        store(clamp(sum, low, high), first + i * output.stride + c);
      }
    }
    finish(epilogue.activation, first, output.stride, run.count, output.dims.c);
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void pool(Isa isa, Pooling pooling, const Window& window, const View& input, const View& output,
          Range pixels) {
  FERRY_FOR_ISA(isa, pool)(pooling, window, input, output, pixels);
}

void pool(Isa isa, Pooling pooling, const Window& window, const Int8View& input,
          const Int8View& output, Range pixels) {
  FERRY_FOR_ISA(isa, pool_int8)(pooling, window, input, output, pixels);
}

void sum_pixels(Isa isa, const View& input, Range pixels, Range channels, float scale,
                float* result) {
  FERRY_FOR_ISA(isa, sum_pixels)(input, pixels, channels, scale, result);
}

void sum_squares(Isa isa, const View& input, Range pixels, Range channels, const float* means,
                 float* result) {
  FERRY_FOR_ISA(isa, sum_squares)(input, pixels, channels, means, result);
}

void sum_taps(Isa isa, const View& input, const TapOffsets& rows, const TapOffsets& columns,
              const Epilogue& epilogue, const View& output, Range pixels) {
  FERRY_FOR_ISA(isa, sum_taps)(input, rows, columns, epilogue, output, pixels);
}

}  // namespace ferry::cpu
#endif
