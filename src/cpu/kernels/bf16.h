// The matrix product in bfloat16, with float sums, by AVX-512's BF16 instructions. Each 32-bit
// element of A and B holds two neighbours along the depth.
#pragma once

#include "cpu/kernels/gemm.h"

namespace ferry::cpu {

/// Whether this CPU has the instructions, and `isa` allows them.
bool has_bf16(Isa isa);

/// Rounds `count` floats to nearest. It writes whole vectors, with zeros past the end.
void narrow_to_bf16(const float* from, Index count, float* to);

void multiply_bf16(const Gemm& gemm);

}  // namespace ferry::cpu
