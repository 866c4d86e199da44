// The instruction sets that ferry has kernels for. Header-only, since the plugin links no library.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/error.h"

#ifdef __aarch64__
#include <sys/auxv.h>
#endif

namespace ferry {

/// In order of preference. `baseline` is what every CPU of the architecture has: SSE2 or NEON.
enum class Isa { baseline, neon_dot, avx2, avx2_vnni, avx512, avx512_vnni };

/// Those of this architecture.
#ifdef __x86_64__
constexpr std::array all_isas = {Isa::baseline, Isa::avx2, Isa::avx2_vnni, Isa::avx512,
                                 Isa::avx512_vnni};
#else
constexpr std::array all_isas = {Isa::baseline, Isa::neon_dot};
#endif

constexpr std::string_view to_string(Isa isa) {
  switch (isa) {
    case Isa::neon_dot: return "neon_dot";
    case Isa::avx2: return "avx2";
    case Isa::avx2_vnni: return "avx2_vnni";
    case Isa::avx512: return "avx512";
    case Isa::avx512_vnni: return "avx512_vnni";
    case Isa::baseline: break;
  }
  return all_isas.back() == Isa::neon_dot ? "neon" : "sse2";
}

/// Whether one instruction sums the products of four bytes into 32 bits.
constexpr bool has_dot_product(Isa isa) {
  return isa == Isa::neon_dot || isa == Isa::avx2_vnni || isa == Isa::avx512_vnni;
}

/// The instruction sets that this CPU runs, the best last.
inline std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::baseline};
#ifdef __x86_64__
  if (__builtin_cpu_supports("x86-64-v3")) {
    isas.push_back(Isa::avx2);
    if (__builtin_cpu_supports("avxvnni")) isas.push_back(Isa::avx2_vnni);
  }
  if (__builtin_cpu_supports("x86-64-v4")) {
    isas.push_back(Isa::avx512);
    if (__builtin_cpu_supports("avx512vnni")) isas.push_back(Isa::avx512_vnni);
  }
#elif defined(__aarch64__)
  if ((::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) isas.push_back(Isa::neon_dot);
#endif
  return isas;
}

/// The best instruction set of this CPU that FERRY_ISA allows.
inline Isa best_isa() {
  const std::vector<Isa> supported = supported_isas();
  const char* cap = std::getenv("FERRY_ISA");
  if (cap == nullptr || *cap == '\0') return supported.back();
  std::string names;
  for (const Isa isa : all_isas) {
    if (to_string(isa) == cap) return *(std::ranges::upper_bound(supported, isa) - 1);
    names.append(names.empty() ? "" : ", ").append(to_string(isa));
  }
  throw Error("FERRY_ISA is \"" + std::string(cap) + "\"; expected one of " + names);
}

}  // namespace ferry
