// Sets Highway up to compile a file once for each width of vector. Include it before any Highway
// header:
//
//   #include "os/simd.h"
//   #define HWY_TARGET_INCLUDE "folder/this_file.cpp"
//   #include <hwy/foreach_target.h>
//   #include <hwy/highway.h>
//
// Highway's own dispatch lives in a shared library, which the plugin cannot depend on, so
// FERRY_FOR_ISA picks among the compiled versions instead.
#pragma once

#include "os/isa.h"

#ifdef __x86_64__
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2))
#define HWY_DISABLE_PCLMUL_AES
#else
#define HWY_COMPILE_ONLY_STATIC
#endif

// Without it, Highway would quietly compile scalar code.
#if defined(__arm__) && !(defined(__ARM_NEON) && defined(__ARM_FEATURE_FMA))
#error "32-bit ARM needs NEON with FMA; compile with -mfpu=neon-vfpv4"
#endif

/// `name`, as declared inside HWY_NAMESPACE, in its version for `isa`.
#ifdef HWY_COMPILE_ONLY_STATIC
namespace ferry {
constexpr auto& for_any_isa(Isa /*isa*/, auto& only_version) { return only_version; }
}  // namespace ferry
#define FERRY_FOR_ISA(isa, name) ::ferry::for_any_isa(isa, HWY_NAMESPACE::name)
#else
#define FERRY_FOR_ISA(isa, name)                      \
  ((isa).has(::ferry::Feature::avx512) ? N_AVX3::name \
   : (isa).has(::ferry::Feature::avx2) ? N_AVX2::name \
                                       : N_SSE2::name)
#endif

// Highway's assertions would otherwise need its library too.
#ifndef NDEBUG
#define HWY_HEADER_ONLY
#endif
