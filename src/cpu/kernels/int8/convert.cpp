#include "cpu/kernels/int8/convert.h"

#include "base/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/int8/convert.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/int8/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector load_sum(const float* from) { return load(from); }
HWY_INLINE Vector load_sum(const std::int32_t* from) {
  return hn::ConvertTo(Floats(), hn::LoadU(Integers(), from));
}

/// Calls `write(real, pixel, channel)` for each vector.
template <typename T>
HWY_INLINE void for_each_sum(const Sums<T> sums, const Requantization& requantization,
                             const auto write) {
  for (Index c = sums.channels.begin; c < sums.channels.end; c += lanes) {
    const Vector scale = load(requantization.scales + c);
    const Vector bias = load(requantization.bias + c);
    const T* from = sums.data + c - sums.channels.begin;
    _Pragma("GCC unroll 4") for (Index pixel = sums.pixels.begin; pixel < sums.pixels.end;
                                 ++pixel, from += sums.stride) {
      write(load_sum(from) * scale + bias, pixel, c);
    }
  }
}

template <typename T>
void write_floats(const Sums<T>& sums, const Requantization& requantization) {
  const View output = requantization.floats;
  const Vector low = splat(requantization.activation.low);
  const Vector high = splat(requantization.activation.high);
  for_each_sum(sums, requantization, [=](Vector real, Index pixel, Index c) HWY_ATTR {
    store(clamp(real, low, high), output.pixel(pixel) + c);
  });
  finish(requantization.activation, output.pixel(sums.pixels.begin) + sums.channels.begin,
         output.stride, sums.pixels.size(), sums.channels.size());
}

/// `addend(real)` gives what is added to the residual.
template <typename T>
HWY_INLINE void write_with_residual(const Sums<T>& sums, const Requantization& requantization,
                                    const auto addend) {
  const ByteView output = requantization.bytes;
  const ByteView residual = requantization.residual;
  const Quantizer quantizer(output.quantization, requantization.activation);
  const Dequantizer dequantizer(residual.quantization);
  for_each_sum(sums, requantization, [=](Vector real, Index pixel, Index c) HWY_ATTR {
    quantizer.write(addend(real) + dequantizer(load_widened(residual.pixel(pixel) + c)),
                    output.pixel(pixel) + c);
  });
}

}  // namespace

template <typename T>
void requantize(const Sums<T>& sums, const Requantization& requantization) {
  if (requantization.bytes.data == nullptr) return write_floats(sums, requantization);
  if (requantization.addend) {
    const Quantizer quantizer(*requantization.addend);
    const Vector scale = splat(requantization.addend->scale);
    return write_with_residual(sums, requantization,
                               [=](Vector real) HWY_ATTR { return quantizer.round(real) * scale; });
  }
  if (requantization.residual.data != nullptr) {
    return write_with_residual(sums, requantization, [](Vector real) HWY_ATTR { return real; });
  }
  const ByteView output = requantization.bytes;
  const Quantizer quantizer(output.quantization, requantization.activation);
  for_each_sum(sums, requantization, [=](Vector real, Index pixel, Index c) HWY_ATTR {
    quantizer.write(real, output.pixel(pixel) + c);
  });
}

void quantize(const View input, const ByteView output, Range pixels) {
  const Quantizer quantizer(output.quantization);
  const Vector scale = splat(output.quantization.scale);
  for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    for (Index c = 0; c < output.dims.c; c += lanes) {
      quantizer.write_steps(load(input.pixel(pixel) + c) / scale, output.pixel(pixel) + c);
    }
  }
}

void dequantize(const ByteView input, const View output, Range pixels) {
  const Dequantizer dequantizer(input.quantization);
  for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    for (Index c = 0; c < output.dims.c; c += lanes) {
      store(dequantizer(load_widened(input.pixel(pixel) + c)), output.pixel(pixel) + c);
    }
  }
}

void look_up(const ByteTable& table, const ByteView input, const ByteView output, Range pixels) {
  // With no gaps but the spare lanes, the pixels are one stretch.
  const bool joined =
      input.stride == output.stride && output.stride == round_up(output.dims.c, lanes);
  const Index count = joined ? pixels.size() * output.stride : round_up(output.dims.c, lanes);
  const auto for_each_stretch = [&](const auto& translate) HWY_ATTR {
    for (Index pixel = pixels.begin; pixel < pixels.end; pixel += joined ? pixels.size() : 1) {
      translate(input.pixel(pixel), output.pixel(pixel));
    }
  };
#if HWY_TARGET == HWY_AVX3
  // The table is 128 words, and one instruction picks among 64 of them.
  const hn::ScalableTag<std::uint16_t> words;
  const hn::Rebind<std::uint8_t, decltype(words)> bytes;
  hn::Vec<decltype(words)> parts[4];
  for (Index i = 0; i < 4; ++i)
    parts[i] = hn::BitCast(words, hn::LoadU(hn::ScalableTag<std::uint8_t>(), &table[64 * i]));
  for_each_stretch([&](const std::uint8_t* from, std::uint8_t* to) HWY_ATTR {
    for (Index i = 0; i < count; i += 2 * lanes) {
      const auto byte = hn::PromoteTo(words, hn::LoadU(bytes, from + i));
      const auto word = hn::ShiftRight<1>(byte);
      const auto pick = [&](int part) HWY_ATTR {
        return decltype(word){
            _mm512_permutex2var_epi16(parts[part].raw, word.raw, parts[part + 1].raw)};
      };
      const auto pair = hn::IfThenElse(hn::TestBit(byte, hn::Set(words, 128)), pick(2), pick(0));
      const auto result =
          hn::IfThenElse(hn::TestBit(byte, hn::Set(words, 1)), hn::ShiftRight<8>(pair), pair);
      _mm512_mask_cvtepi16_storeu_epi8(to + i, count - i > lanes ? ~0U : 0xffff, result.raw);
    }
  });
#else
  for_each_stretch([&](const std::uint8_t* from, std::uint8_t* to) {
    _Pragma("GCC unroll 8") for (Index i = 0; i < count; ++i) to[i] = table[from[i]];
  });
#endif
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void quantize(Isa isa, const View& input, const ByteView& output, Range pixels) {
  FERRY_FOR_ISA(isa, quantize)(input, output, pixels);
}

void dequantize(Isa isa, const ByteView& input, const View& output, Range pixels) {
  FERRY_FOR_ISA(isa, dequantize)(input, output, pixels);
}

void look_up(Isa isa, const ByteTable& table, const ByteView& input, const ByteView& output,
             Range pixels) {
  FERRY_FOR_ISA(isa, look_up)(table, input, output, pixels);
}

void requantize(Isa isa, const Sums<std::int32_t>& sums, const Requantization& requantization) {
  FERRY_FOR_ISA(isa, requantize<std::int32_t>)(sums, requantization);
}

void requantize(Isa isa, const Sums<float>& sums, const Requantization& requantization) {
  FERRY_FOR_ISA(isa, requantize<float>)(sums, requantization);
}

}  // namespace ferry::cpu
#endif
