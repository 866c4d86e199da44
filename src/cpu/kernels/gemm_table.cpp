#include "cpu/kernels/gemm_table.h"

#include <algorithm>
#include <span>

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/gemm_table.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

// In gemm.cpp, sparse.cpp, bf16.cpp, int8/gemm.cpp and int8/mmla.cpp.
void f32_gemm(const Gemm& gemm);
void f32_strided_gemm(const StridedGemm& strided);
void f32_sparse_gemm(const SparseGemm& sparse);
void bf16_gemm(const Gemm& gemm);
void bf16_sparse_gemm(const SparseGemm& sparse);
void f32_to_bf16(const float* from, Index count, float* to);
void s16_gemm(const Int8Gemm& gemm);
void s16_gemm_vnni(const Int8Gemm& gemm);
void i8_gemm_dot(const Int8Gemm& gemm);
void i8_gemm_maddubs(const Int8Gemm& gemm);
void i8_gemm_mmla(const Int8Gemm& gemm);

constexpr RegisterTile tile = {mr, tile_vectors, lanes};

// The microkernels for this vector width. Within a packing, the best comes first.
constexpr GemmKernel float_rows[] = {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    {Packing::f32, {}, tile, 1, f32_gemm, f32_sparse_gemm, nullptr, f32_strided_gemm},
#else
    {Packing::f32, {}, tile, 1, f32_gemm, f32_sparse_gemm},
#endif
#if HWY_TARGET == HWY_AVX3
    {Packing::bf16, {Feature::avx512_bf16}, tile, 1, bf16_gemm, bf16_sparse_gemm, f32_to_bf16},
#endif
};

constexpr Int8GemmKernel int8_rows[] = {
#if HWY_TARGET == HWY_AVX3
    {Packing::i8, {Feature::avx512_vnni}, tile, 1, i8_gemm_dot},
    {Packing::s16, {Feature::avx512_vnni}, tile, 1, s16_gemm_vnni},
#elif HWY_TARGET == HWY_AVX2
    {Packing::i8, {Feature::avx_vnni}, tile, 1, i8_gemm_dot},
    {Packing::s16, {Feature::avx_vnni}, tile, 1, s16_gemm_vnni},
#elif HWY_ARCH_ARM_A64
    {Packing::i8_matrix, {Feature::neon_i8mm}, tile, 1, i8_gemm_mmla},
    {Packing::i8, {Feature::neon_dot}, tile, 1, i8_gemm_dot},
#endif
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    {Packing::i8_pairs, {}, tile, 3, i8_gemm_maddubs},
#endif
    {Packing::s16, {}, tile, 2, s16_gemm},
};

constexpr std::span<const GemmKernel> float_table = float_rows;
constexpr std::span<const Int8GemmKernel> int8_table = int8_rows;

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {
namespace {

template <typename Kernel>
const Kernel* find_in(std::span<const Kernel> table, Isa isa, Packing packing) {
  const auto found = std::ranges::find_if(
      table, [&](const Kernel& row) { return row.packing == packing && isa.has(row.needs); });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace

const GemmKernel* find_gemm_kernel(Isa isa, Packing packing) {
  return find_in(FERRY_FOR_ISA(isa, float_table), isa, packing);
}

const Int8GemmKernel* find_int8_gemm_kernel(Isa isa, Packing packing) {
  return find_in(FERRY_FOR_ISA(isa, int8_table), isa, packing);
}

Index choose_kc(const CpuInfo& cpu, const RegisterTile& tile, Index rows, Index vectors) {
  // With few rows, keeping the block of B in L1 leaves Intel's L2 bandwidth to the prefetches. With
  // many rows, or on AMD, fewer passes over C matter more.
  constexpr Index half_of_l1 = 16 << 10;
  if (cpu.is_amd || rows > 6 * tile.mr) return Gemm().kc;
  return half_of_l1 / (vectors * tile.lanes * Index{sizeof(float)});
}

}  // namespace ferry::cpu
#endif
