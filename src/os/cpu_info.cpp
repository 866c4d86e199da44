#include "os/cpu_info.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "ferry/error.h"

#ifdef __x86_64__
#include <cpuinfo_x86.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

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

CpuInfo detect() {
  using namespace cpu_features;  // NOLINT(google-build-using-namespace)
  const X86Info x86 = GetX86Info();
  const X86Features& has = x86.features;
  CpuInfo cpu{.is_amd = std::string_view(x86.vendor) == CPU_FEATURES_VENDOR_AUTHENTIC_AMD};
  cpu.splits_avx512 = cpu.is_amd && x86.family == 0x19;
  const auto add = [&](Feature feature, bool is_there) {
    if (is_there) cpu.isa = cpu.isa | Isa{feature};
  };
  add(avx2, has.avx2 && has.fma3 && has.f16c && has.bmi1 && has.bmi2 && has.lzcnt && has.movbe);
  add(avx_vnni, cpu.isa.has(avx2) && has.avx_vnni);
  add(avx512, cpu.isa.has(avx2) && has.avx512f && has.avx512bw && has.avx512cd && has.avx512dq &&
                  has.avx512vl);
  add(avx512_vnni, cpu.isa.has(avx512) && has.avx512vnni);
  add(avx512_bf16, cpu.isa.has(avx512_vnni) && has.avx512_bf16);
  const CacheInfo caches = GetX86CacheInfo();
  for (const CacheLevelInfo& cache : std::span(caches.levels, caches.size)) {
    if (cache.level == 2 && cache.cache_type == CPU_FEATURE_CACHE_UNIFIED)
      cpu.l2_bytes = cache.cache_size;
  }
  return cpu;
}
#elif defined(__aarch64__)
constexpr auto all_named = std::to_array<NamedIsa>({{"neon"}, {"neon_dot", {neon_dot}}});

CpuInfo detect() { return {(::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? Isa{neon_dot} : Isa{}}; }

#else

constexpr auto all_named = std::to_array<NamedIsa>({{"neon"}});

CpuInfo detect() { return {}; }
#endif

}  // namespace

std::span<const NamedIsa> named_isas() { return all_named; }

std::string_view to_string(Isa isa) {
  return std::find_if(all_named.rbegin(), all_named.rend(),
                      [&](const NamedIsa& each) { return isa.has(each.needs); })
      ->name;
}

const CpuInfo& this_cpu() {
  static const CpuInfo cpu = detect();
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
