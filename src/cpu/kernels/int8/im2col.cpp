#include "cpu/kernels/int8/im2col.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/int8/im2col.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

/// Stores whole vectors of `Width` elements. The next piece overwrites the excess. Signed
/// bytes have dot_product_offset subtracted.
template <typename T, std::size_t Width = 4 * lanes / sizeof(T)>
HWY_INLINE T* append(const std::uint8_t* from, Index count, T* to) {
  const hn::CappedTag<T, Width> tag;
  const hn::Rebind<std::uint8_t, decltype(tag)> bytes;
  for (Index i = 0; i < count; i += hn::MaxLanes(tag)) {
    if constexpr (sizeof(T) == 1) {
      const auto offset = hn::Set(bytes, std::is_signed_v<T> ? dot_product_offset : 0);
      hn::StoreU(hn::BitCast(tag, hn::LoadU(bytes, from + i) - offset), tag, to + i);
    } else {
      hn::StoreU(hn::PromoteTo(tag, hn::LoadU(bytes, from + i)), tag, to + i);
    }
  }
  return to + count;
}

/// One window, tap by tap, whether or not it lies inside the image.
template <typename T>
void gather_taps(const Im2col& gather, const Run& pixel, T* to) {
  const auto& [input, output, window, channels, padding, packing] = gather;
  for (Index tap_y = 0; tap_y < window.y.kernel; ++tap_y) {
    const Index y = window.y.source(pixel.y, tap_y);
    for (Index tap_x = 0; tap_x < window.x.kernel; ++tap_x) {
      const Index x = window.x.source(pixel.x, tap_x);
      const bool inside = y >= 0 && y < input.dims.h && x >= 0 && x < input.dims.w;
      to = append(inside ? input.at(pixel.n, y, x) + channels.begin : padding, channels.size(), to);
    }
  }
}

/// Windows that lie wholly inside the image.
template <typename T>
void gather_inside(const Im2col& gather, const Run& run, std::int32_t* rows, Index row_stride) {
  const auto [input, output, window, channels, padding, packing] = gather;
  const Index tap_step = window.x.dilation * input.stride;
  const Index row_step = window.y.dilation * input.dims.w * input.stride;
  const Index pixel_step = window.x.stride * input.stride;
  // Taps that are contiguous in memory are copied as one piece.
  const Index merged = tap_step == channels.size() ? window.x.kernel : 1;
  const Index count = merged * channels.size();
  const std::uint8_t* corner =
      input.at(run.n, window.y.source(run.y, 0), window.x.source(run.x, 0)) + channels.begin;
  // Piece by piece, so that the inner loop is the long one.
  T* piece = reinterpret_cast<T*>(rows);
  const Index piece_step = row_stride * sizeof(std::int32_t) / sizeof(T);
  for (Index y = 0; y < window.y.kernel; ++y) {
    for (Index x = 0; x < window.x.kernel; x += merged, piece += count) {
      const std::uint8_t* from = corner + y * row_step + x * tap_step;
      const auto append_each = [&](const auto& copy) HWY_ATTR {
        T* to = piece;
        for (Index i = run.count; i > 0; --i, from += pixel_step, to += piece_step) copy(to);
      };
      // An image input has short pieces, and a full vector would usually straddle cache lines.
      if (count <= 16) {
        append_each([&](T* to) HWY_ATTR { append<T, 16>(from, 16, to); });
      } else if (count <= 32) {
        append_each([&](T* to) HWY_ATTR { append<T, 32>(from, 32, to); });
      } else {
        append_each([&](T* to) HWY_ATTR { append(from, count, to); });
      }
    }
  }
}

/// The outputs along an axis whose windows need no padding.
Range outputs_inside(const Axis& axis, Index size) {
  const Index room = size + axis.pad_begin - axis.extent();
  return {divide_up(axis.pad_begin, axis.stride), room < 0 ? 0 : room / axis.stride + 1};
}

template <typename T>
void gather_as(const Im2col& gather, Range pixels, std::int32_t* rows, Index row_stride) {
  if (gather.window == Window{}) {
    const Index count = gather.channels.size();
    const Index stride = gather.input.stride;
    const std::uint8_t* from = gather.input.pixel(pixels.begin) + gather.channels.begin;
    for (Index i = pixels.size(); i > 0; --i, from += stride, rows += row_stride)
      append(from, count, reinterpret_cast<T*>(rows));
    return;
  }
  const Range inner_rows = outputs_inside(gather.window.y, gather.input.dims.h);
  const Range inner_columns = outputs_inside(gather.window.x, gather.input.dims.w);
  while (pixels.size() > 0) {
    const Run run = take_run(pixels, gather.output);
    for (Run part = run; part.x < run.x + run.count;
         part.x += part.count, rows += part.count * row_stride) {
      if (part.y >= inner_rows.begin && part.y < inner_rows.end && part.x >= inner_columns.begin &&
          part.x < inner_columns.end) {
        part.count = std::min(inner_columns.end, run.x + run.count) - part.x;
        gather_inside<T>(gather, part, rows, row_stride);
      } else {
        part.count = 1;
        gather_taps(gather, part, reinterpret_cast<T*>(rows));
      }
    }
  }
}

}  // namespace

void im2col(const Im2col& gather, Range pixels, std::int32_t* rows, Index row_stride) {
  if constexpr (dot_product_offset != 0) {
    if (gather.packing == Packing::i8)
      return gather_as<std::int8_t>(gather, pixels, rows, row_stride);
  }
  const bool widens = gather.packing == Packing::s16;
  (widens ? gather_as<std::int16_t> : gather_as<std::uint8_t>)(gather, pixels, rows, row_stride);
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void im2col(Isa isa, const Im2col& gather, Range pixels, std::int32_t* rows, Index row_stride) {
  FERRY_FOR_ISA(isa, im2col)(gather, pixels, rows, row_stride);
}

}  // namespace ferry::cpu
#endif
