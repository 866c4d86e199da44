// The instruction sets that ferry has kernels for. Header-only, since the plugin links no library.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/error.h"

namespace ferry {

/// In order of preference. `baseline` is what every CPU of the architecture has: SSE2 or NEON.
enum class Isa { baseline, avx2, avx512 };

inline std::string_view to_string(Isa isa) {
#ifdef __x86_64__
  return isa == Isa::avx512 ? "avx512" : isa == Isa::avx2 ? "avx2" : "sse2";
#else
  return isa == Isa::baseline ? "neon" : "unknown";
#endif
}

/// The instruction sets that this CPU runs, the best last.
inline std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::baseline};
#ifdef __x86_64__
  if (__builtin_cpu_supports("x86-64-v3")) isas.push_back(Isa::avx2);
  if (__builtin_cpu_supports("x86-64-v4")) isas.push_back(Isa::avx512);
#endif
  return isas;
}

/// The best instruction set of this CPU that FERRY_ISA allows.
inline Isa best_isa() {
  const Isa best = supported_isas().back();
  const char* cap = std::getenv("FERRY_ISA");
  if (cap == nullptr || *cap == '\0') return best;
  std::string names;
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    if (to_string(isa) == "unknown") continue;
    if (to_string(isa) == cap) return std::min(isa, best);
    names.append(names.empty() ? "" : ", ").append(to_string(isa));
  }
  throw Error("FERRY_ISA is \"" + std::string(cap) + "\"; expected one of " + names);
}

}  // namespace ferry
