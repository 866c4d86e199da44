// The GEMM microkernels. A layer picks one when it is prepared, and packs its weights for it.
#pragma once

#include "cpu/kernels/gemm.h"
#include "os/cpu_info.h"

namespace ferry::cpu {

/// What each 32-bit element of A and B holds: kr consecutive values along K.
enum class Packing {
  f32,
  bf16,  ///< Two bfloat16, with float sums.
  s16,   ///< Two int16, since x86's 8-bit multiply saturates without VNNI.
  i8,    ///< Four 8-bit integers, for VNNI or SDOT. B's are signed.
  /// The same layout for x86 without VNNI. vpmaddubsw saturates each pair of products at 16 bits,
  /// so B must hold no pair that could_saturate(). It takes three instructions to s16's four.
  i8_pairs,
  /// Eight, over two elements, for ARM's USMMLA, which multiplies two rows by two columns.
  i8_matrix,
};

/// kr: the values along K that lie together.
constexpr Index kr_of(Packing packing) {
  if (packing == Packing::f32) return 1;
  if (packing == Packing::i8_matrix) return 8;
  return packing == Packing::bf16 || packing == Packing::s16 ? 2 : 4;
}

/// The elements that hold this many values along K.
constexpr Index elements_for(Index values, Packing packing) {
  return divide_up(values, kr_of(packing)) * (packing == Packing::i8_matrix ? 2 : 1);
}

/// The mr x nr block of C that a microkernel keeps in registers.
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
  int instructions;  ///< For one multiply-add of vectors, as the cost model counts them.
  void (*gemm)(const GemmOf<T>&);
  void (*sparse_gemm)(const SparseGemm&) = nullptr;
  /// Packs `count` floats as elements of A; null for f32. It writes whole vectors, zero-padded.
  void (*pack_a)(const float* from, Index count, T* to) = nullptr;
  void (*strided_gemm)(const StridedGemm&) = nullptr;

  constexpr Index kr() const { return kr_of(packing); }
};

using GemmKernel = GemmKernelOf<float>;
using Int8GemmKernel = GemmKernelOf<std::int32_t>;

// The best microkernel for the instruction set, or null. Every set has f32 and s16.
const GemmKernel* find_gemm_kernel(Isa isa, Packing packing);
const Int8GemmKernel* find_int8_gemm_kernel(Isa isa, Packing packing);

/// GemmOf::kc for a GEMM of `rows` rows in all. kc affects float rounding, so `rows` must not
/// depend on how the work is split among threads.
Index choose_kc(const CpuInfo& cpu, const RegisterTile& tile, Index rows, Index vectors);

}  // namespace ferry::cpu
