#include "cpu/kernels/int8/gemm.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/int8/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/gemm-inl.h"
#include "cpu/kernels/int8/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

using Sums = hn::Vec<hn::ScalableTag<std::int32_t>>;

struct Int32Sums {
  using Element = std::int32_t;
  static constexpr int unroll = multiplies_by_lane ? 4 : 2;
};

struct S16Madd : Int32Sums {
  template <int Lane>
  static HWY_INLINE void add(Sums& sum, Sums a, Sums b) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    Sums pairs;
    asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                 : "+v"(sum.raw), "=&v"(pairs.raw)
                 : "v"(a.raw), "v"(b.raw));
#elif HWY_ARCH_ARM_A64
    asm volatile("smlal %0.4s, %2.4h, %1.h[%3]\n\tsmlal2 %0.4s, %2.8h, %1.h[%4]"
                 : "+w"(sum.raw)
                 : "x"(a.raw), "w"(b.raw), "i"(2 * Lane), "i"(2 * Lane + 1));
#else
    const hn::ScalableTag<std::int16_t> words;
    sum +=
        hn::WidenMulPairwiseAdd(hn::DFromV<Sums>(), hn::BitCast(words, a), hn::BitCast(words, b));
#endif
  }
};

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
struct Int8Maddubs : Int32Sums {
  template <int Lane>
  static HWY_INLINE void add(Sums& sum, Sums a, Sums b) {
#if HWY_TARGET == HWY_AVX3
    const auto ones = hn::Set(hn::ScalableTag<std::int16_t>(), 1).raw;
#define FERRY_ONES "v"
#else
    HWY_ALIGN static constexpr std::int16_t ones[] = {1, 1, 1, 1, 1, 1, 1, 1,
                                                      1, 1, 1, 1, 1, 1, 1, 1};
#define FERRY_ONES "m"  // No register is left.
#endif
    Sums pairs;
    asm volatile("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
                 : "+v"(sum.raw), "=&v"(pairs.raw)
                 : "v"(a.raw), "v"(b.raw), FERRY_ONES(ones));
#undef FERRY_ONES
  }
};

/// The remainders all have the same `vector`.
template <int Rows>
HWY_INLINE void add_to_rows(std::span<const Remainder> remainders, const Int8Gemm& gemm,
                            Index row) {
  const hn::DFromV<Sums> tag;
  std::int32_t* c = gemm.c + row * gemm.c_stride + remainders[0].vector * lanes;
  Sums sums[Rows];
  const std::int32_t* a[Rows];
  FERRY_UNROLL
  for (int r = 0; r < Rows; ++r) {
    sums[r] = hn::LoadU(tag, c + r * gemm.c_stride);
    a[r] = gemm.a[row + r];
  }
  for (const Remainder& remainder : remainders) {
    const Sums weights = hn::LoadU(tag, remainder.weights);
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r)
      Int8Maddubs::add<0>(sums[r], hn::Set(tag, a[r][remainder.depth]), weights);
  }
  FERRY_UNROLL
  for (int r = 0; r < Rows; ++r) hn::StoreU(sums[r], tag, c + r * gemm.c_stride);
}

struct S16Dot : Int32Sums {
  template <int Lane>
  static HWY_INLINE void add(Sums& sum, Sums a, Sums b) {
    asm volatile(FERRY_VNNI("vpdpwssd") : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
};

struct Int8Dot : Int32Sums {
  template <int Lane>
  static HWY_INLINE void add(Sums& sum, Sums a, Sums b) {
    asm volatile(FERRY_VNNI("vpdpbusd") : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
};
#elif HWY_ARCH_ARM_A64

struct Int8Dot : Int32Sums {
  template <int Lane>
  static HWY_INLINE void add(Sums& sum, Sums a, Sums b) {
    asm volatile(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %2.16b, %1.4b[%3]"
                 : "+w"(sum.raw)
                 : "w"(a.raw), "w"(b.raw), "i"(Lane));
  }
};
#endif

}  // namespace

void add_remainders([[maybe_unused]] std::span<const Remainder> remainders,
                    [[maybe_unused]] const Int8Gemm& gemm) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  while (!remainders.empty()) {
    const auto end =
        std::ranges::upper_bound(remainders, remainders[0].vector, {}, &Remainder::vector);
    const std::span own(remainders.begin(), end);
    Index row = 0;
    for (; row + mr <= gemm.rows; row += mr) add_to_rows<mr>(own, gemm, row);
    for (; row < gemm.rows; ++row) add_to_rows<1>(own, gemm, row);
    remainders = {end, remainders.end()};
  }
#endif
}

void s16_gemm(const Int8Gemm& gemm) { gemm_in_blocks<S16Madd>(gemm); }

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
void s16_gemm_vnni(const Int8Gemm& gemm) { gemm_in_blocks<S16Dot>(gemm); }
void i8_gemm_maddubs(const Int8Gemm& gemm) { gemm_in_blocks<Int8Maddubs>(gemm); }
#endif
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_ARCH_ARM_A64
void i8_gemm_dot(const Int8Gemm& gemm) { gemm_in_blocks<Int8Dot>(gemm); }
#endif

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void add_remainders(Isa isa, std::span<const Remainder> remainders, const Int8Gemm& gemm) {
  FERRY_FOR_ISA(isa, add_remainders)(remainders, gemm);
}

}  // namespace ferry::cpu
#endif
