#include "os/cpu_info.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "ferry/error.h"
#include "os/detect_cpu.h"

namespace ferry {
namespace {

using enum Feature;

#ifdef __x86_64__
constexpr auto all_named = std::to_array<NamedIsa>({
    {"sse2"},
    {"avx2", {avx2}},
    {"avx2_vnni", {avx2, avx_vnni}},
    {"avx512", {avx2, avx512}},
    {"avx512_vnni", {avx2, avx512, avx512_vnni}, {avx512_bf16}},
});
#elif defined(__aarch64__)
constexpr auto all_named = std::to_array<NamedIsa>({
    {"neon"},
    {"neon_dot", {neon_dot}},
    {"neon_i8mm", {neon_dot, neon_i8mm}},
});
#else
constexpr auto all_named = std::to_array<NamedIsa>({{"neon"}});
#endif

}  // namespace

std::span<const NamedIsa> named_isas() { return all_named; }

std::string_view to_string(Isa isa) {
  return std::find_if(all_named.rbegin(), all_named.rend(),
                      [&](const NamedIsa& each) { return isa.has(each.needs); })
      ->name;
}

const CpuInfo& this_cpu() {
  static const CpuInfo cpu = detect_cpu();
  return cpu;
}

CpuInfo allowed_cpu() {
  CpuInfo cpu = this_cpu();
  const char* cap = std::getenv("FERRY_ISA");
  if (cap == nullptr || *cap == '\0') return cpu;
  Isa allowed;
  std::string names;
  for (const auto& [name, needs, may_use] : all_named) {
    allowed = allowed | needs | may_use;
    names.append(names.empty() ? "" : ", ").append(name);
    if (name != cap) continue;
    cpu.isa = cpu.isa & allowed;
    return cpu;
  }
  throw Error("FERRY_ISA is \"" + std::string(cap) + "\"; expected one of " + names);
}

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas;
  for (const NamedIsa& each : all_named) {
    if (this_cpu().isa.has(each.needs)) isas.push_back(each.needs);
  }
  return isas;
}

}  // namespace ferry
