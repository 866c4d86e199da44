// Kernels for tensors in ONNX's layout, which have no padding: they touch exactly `count` elements.
#pragma once

#include <cstdint>

#include "cpu/kernels/view.h"
#include "os/isa.h"

namespace ferry::cpu {

enum class MapKernel { exp, sqrt, softplus, elu };
/// `alpha` is Elu's.
void map_floats(Isa isa, MapKernel kernel, float alpha, const float* from, float* to, Index count);

enum class ZipKernel { add, subtract, multiply, divide, min, max };
/// A step is 1, or 0 to repeat one element.
void zip_floats(Isa isa, ZipKernel kernel, const float* a, Index a_step, const float* b,
                Index b_step, float* to, Index count);

/// The sum of x - center, or of its square.
double sum_floats(Isa isa, const float* from, Index count, float center, bool squares);

/// The largest |x|, as its bits. Those of a NaN are above infinity's.
std::uint32_t largest_magnitude(Isa isa, const float* from, Index count);

/// (x - center) * scale + shift
void affine_floats(Isa isa, const float* from, float center, float scale, float shift, float* to,
                   Index count);

/// clamp(round(x / scale) + zero, 0, 255) ^ flip
void quantize_floats(Isa isa, const float* from, Quantization quantization, std::uint8_t flip,
                     std::uint8_t* to, Index count);

}  // namespace ferry::cpu
