// The GEMM microkernels. A layer picks one when it is prepared, and packs its weights for it.
#pragma once

#include "cpu/kernels/gemm.h"
#include "os/cpu_info.h"

namespace ferry::cpu {

/// What each 32-bit element of A and B holds: neighbours along the depth.
enum class Packing {
  f32,
  bf16,  ///< Two bfloat16, with float sums.
  s16,   ///< Two int16. Without a dot product, x86's own 8-bit multiplication would saturate.
  i8,    ///< Four 8-bit integers, for a dot product. Those of B are signed.
  /// The same for x86 without one. It adds the products in pairs that saturate at 16 bits, so B
  /// must hold no pair that could_saturate(). Three instructions then do the work of four.
  i8_pairs,
};

/// The depth that one element covers.
constexpr Index kr_of(Packing packing) {
  if (packing == Packing::f32) return 1;
  return packing == Packing::bf16 || packing == Packing::s16 ? 2 : 4;
}

/// The block of C that a microkernel keeps in registers.
struct RegisterTile {
  Index mr = 0;
  Index vectors = 0;
  Index lanes = 0;  ///< 32-bit elements in a vector.

  constexpr Index nr() const { return vectors * lanes; }
};

struct SparseGemm;

template <typename T>
struct GemmKernelOf {
  Packing packing;
  Isa needs;
  RegisterTile tile;
  void (*gemm)(const GemmOf<T>&);
  void (*sparse_gemm)(const SparseGemm&) = nullptr;
  /// Converts `count` floats to A's elements, if those are not floats. It writes whole vectors,
  /// with zeros past the end.
  void (*pack_a)(const float* from, Index count, T* to) = nullptr;

  constexpr Index kr() const { return kr_of(packing); }
};

using GemmKernel = GemmKernelOf<float>;
using Int8GemmKernel = GemmKernelOf<std::int32_t>;

// The best one that the instruction set runs, or null. Every set has f32 and s16.
const GemmKernel* find_gemm_kernel(Isa isa, Packing packing);
const Int8GemmKernel* find_int8_gemm_kernel(Isa isa, Packing packing);

/// GemmOf::kc, for this many rows in all. Since it decides how floats round, `rows` must not depend
/// on how the rows are shared among threads.
Index choose_kc(const CpuInfo& cpu, const RegisterTile& tile, Index rows, Index vectors);

}  // namespace ferry::cpu
