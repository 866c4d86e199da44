#include "cpu/kernels/int8/convert.h"

#include "cpu/kernels/int8/rows.h"
#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/int8/convert.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/int8/activate-inl.h"
#include "cpu/kernels/int8/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector load_sum(const float* from) { return load(from); }
HWY_INLINE Vector load_sum(const std::int32_t* from) {
  return hn::ConvertTo(Floats(), hn::LoadU(Integers(), from));
}

template <typename T>
HWY_INLINE void write_floats(const Sums<T> sums, const Requantization& requantization,
                             const auto& activate) {
  const View output = requantization.floats;
  const View residual = requantization.float_residual;
  const ViewOf<std::uint8_t> grids = requantization.grids;
  const float* scales = requantization.scales;
  const float* bias = requantization.bias;
  const float* weight_sums = requantization.weight_sums;
  const T* from = sums.data - sums.channels.begin;
  for (Index pixel = sums.pixels.begin; pixel < sums.pixels.end; ++pixel, from += sums.stride) {
    const RowGrid grid = grids.data != nullptr ? grid_at(grids, pixel) : RowGrid{};
    float* to = output.pixel(pixel);
    for (Index c = sums.channels.begin; c < sums.channels.end; c += lanes) {
      Vector real = load_sum(from + c) * load(scales + c);
      if (grids.data != nullptr)
        real = real * splat(grid.step) + load(weight_sums + c) * splat(grid.low);
      real += load(bias + c);
      if (residual.data != nullptr) real += load(residual.pixel(pixel) + c);
      store(activate(real), to + c);
    }
  }
}

/// Requantizes `Vectors` vectors from channel `c`. The sums are first scaled to steps of `unit`,
/// and `end(steps, residual, factor)` turns those into the output's steps.
template <int Vectors, typename T>
HWY_INLINE void write_vectors(const Sums<T>& sums, const Requantization& requantization, Index c,
                              float unit, const Packer<Floats>& pack, const auto& end) {
  const Int8View output = requantization.bytes;
  const Int8View residual = requantization.residual.data ? requantization.residual : output;
  Vector scales[Vectors];
  Vector bias[Vectors];
  Vector factors[Vectors];
  FERRY_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    scales[v] = load(requantization.scales + c + v * lanes) * splat(1 / unit);
    bias[v] = load(requantization.bias + c + v * lanes) * splat(1 / unit);
    factors[v] = splat(1 / output.quantization.scale);
    if (requantization.factors) factors[v] *= load(requantization.factors + c + v * lanes);
  }
  const T* from = sums.data + c - sums.channels.begin;
  for (Index pixel = sums.pixels.begin; pixel < sums.pixels.end; ++pixel, from += sums.stride) {
    Vector steps[4];
    FERRY_UNROLL
    for (int v = 0; v < 4; ++v) {
      const int own = v % Vectors;
      steps[v] = v < Vectors ? end(load_sum(from + v * lanes) * scales[own] + bias[own],
                                   residual.pixel(pixel) + c + v * lanes, factors[own])
                             : steps[own];
    }
    store_packed<Vectors>(pack(steps[0], steps[1], steps[2], steps[3]), output.pixel(pixel) + c);
  }
}

template <typename T>
HWY_INLINE void write_int8(const Sums<T> sums, const Requantization& requantization, float unit,
                           const auto end) {
  const Packer<Floats> pack(requantization.bytes.quantization,
                            requantization.is_affine() ? requantization.activation : Activation{});
  for (Index c = sums.channels.begin; c < sums.channels.end; c += 4 * lanes) {
    switch (divide_up(sums.channels.end - c, lanes)) {
      case 1: return write_vectors<1>(sums, requantization, c, unit, pack, end);
      case 2: return write_vectors<2>(sums, requantization, c, unit, pack, end);
      case 3: return write_vectors<3>(sums, requantization, c, unit, pack, end);
      default: write_vectors<4>(sums, requantization, c, unit, pack, end);
    }
  }
}

}  // namespace

template <typename T>
void requantize(const Sums<T>& sums, const Requantization& requantization) {
  using Byte = const std::uint8_t*;
  const Activation& activation = requantization.activation;
  if (const View output = requantization.floats; requantization.bytes.data == nullptr) {
    with_activation(activation, [&](const auto& activate)
                                    HWY_ATTR { write_floats(sums, requantization, activate); });
    if (is_applied_in_registers(activation)) return;
    return finish(activation, output.pixel(sums.pixels.begin) + sums.channels.begin, output.stride,
                  sums.pixels.size(), sums.channels.size());
  }
  if (!requantization.is_affine()) {
    return with_activation(activation, [&](const auto& activate) HWY_ATTR {
      write_int8(sums, requantization, 1, [&](Vector real, Byte, Vector factor) HWY_ATTR {
        return activate(real) * factor;
      });
    });
  }
  const float unit = requantization.bytes.quantization.scale;
  if (requantization.residual.data == nullptr) {
    return write_int8(sums, requantization, unit,
                      [](Vector steps, Byte, Vector) HWY_ATTR { return steps; });
  }
  const auto [scale, zero] = requantization.residual.quantization;
  const Dequantizer residual({scale * (1 / unit), zero});
  if (!requantization.addend) {
    return write_int8(sums, requantization, unit, [=](Vector steps, Byte bytes, Vector) HWY_ATTR {
      return steps + residual(load_widened(bytes));
    });
  }
  const Quantizer addend(*requantization.addend);
  const Vector ratio = splat(requantization.addend->scale * (1 / unit));
  write_int8(sums, requantization, requantization.addend->scale,
             [=](Vector steps, Byte bytes, Vector) HWY_ATTR {
               return addend.round_steps(steps) * ratio + residual(load_widened(bytes));
             });
}

void quantize(const View input, const Int8View output, Range pixels) {
  const Quantizer quantizer(output.quantization);
  const Vector scale = splat(output.quantization.scale);
  for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    for (Index c = 0; c < output.dims.c; c += lanes) {
      quantizer.write_steps(quotient(load(input.pixel(pixel) + c), scale), output.pixel(pixel) + c);
    }
  }
}

void dequantize(const Int8View input, const View output, Range pixels) {
  const Dequantizer dequantizer(input.quantization);
  for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    for (Index c = 0; c < output.dims.c; c += lanes) {
      store(dequantizer(load_widened(input.pixel(pixel) + c)), output.pixel(pixel) + c);
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void quantize(Isa isa, const View& input, const Int8View& output, Range pixels) {
  FERRY_FOR_ISA(isa, quantize)(input, output, pixels);
}

void dequantize(Isa isa, const Int8View& input, const View& output, Range pixels) {
  FERRY_FOR_ISA(isa, dequantize)(input, output, pixels);
}

void requantize(Isa isa, const Sums<std::int32_t>& sums, const Requantization& requantization) {
  FERRY_FOR_ISA(isa, requantize<std::int32_t>)(sums, requantization);
}

void requantize(Isa isa, const Sums<float>& sums, const Requantization& requantization) {
  FERRY_FOR_ISA(isa, requantize<float>)(sums, requantization);
}

}  // namespace ferry::cpu
#endif
