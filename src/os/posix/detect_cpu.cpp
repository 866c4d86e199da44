#include "os/detect_cpu.h"

#ifdef __x86_64__
#include <cpuinfo_x86.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace ferry {

using enum Feature;

#ifdef __x86_64__
CpuInfo detect_cpu() {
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
CpuInfo detect_cpu() {
  constexpr unsigned long hwcap2_i8mm = 1 << 13;  // Newer than the oldest supported glibc.
  if ((::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) == 0) return {};
  return {(::getauxval(AT_HWCAP2) & hwcap2_i8mm) != 0 ? Isa{neon_dot, neon_i8mm} : Isa{neon_dot}};
}
#else
CpuInfo detect_cpu() { return {}; }
#endif

}  // namespace ferry
