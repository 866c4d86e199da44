// Dot products in inline assembly, so that no file needs a separate build for each extension.
#if defined(FERRY_CPU_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_CPU_DOT_INL_H
#undef FERRY_CPU_DOT_INL_H
#else
#define FERRY_CPU_DOT_INL_H
#endif

#include "cpu/kernels/int8/gemm.h"
#include "cpu/kernels/vectors-inl.h"

#undef FERRY_VNNI
#if HWY_TARGET == HWY_AVX3
#define FERRY_VNNI(name) name " %2, %1, %0"
#else
#define FERRY_VNNI(name) "%{vex%} " name " %2, %1, %0"
#endif

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

/// Adds to each lane the dot product of its four bytes of `a` (from which the caller has subtracted
/// dot_product_offset) and of `b` (signed). Needs has_dot_product().
template <typename Sums>
HWY_INLINE Sums add_dot_products(Sums sums, Sums a, Sums b) {
#if HWY_ARCH_ARM_A64
  asm volatile(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %2.16b, %1.16b"
               : "+w"(sums.raw)
               : "w"(a.raw), "w"(b.raw));
#else
  asm volatile(FERRY_VNNI("vpdpbusd") : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
#endif
  return sums;
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
