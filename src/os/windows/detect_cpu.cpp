#include "os/detect_cpu.h"

#include "os/windows/processors.h"

namespace ferry {

CpuInfo detect_cpu() {
  using enum Feature;
  __builtin_cpu_init();
  CpuInfo cpu{.is_amd = __builtin_cpu_is("amd") != 0,
              .splits_avx512 = __builtin_cpu_is("amdfam19h") != 0};
  if (__builtin_cpu_supports("x86-64-v3")) cpu.isa = {avx2};
  const auto add = [&](Feature feature, Feature base, bool is_there) {
    if (is_there && cpu.isa.has(base)) cpu.isa = cpu.isa | Isa{feature};
  };
  add(avx_vnni, avx2, __builtin_cpu_supports("avxvnni"));
  add(avx512, avx2, __builtin_cpu_supports("x86-64-v4"));
  add(avx512_vnni, avx512, __builtin_cpu_supports("avx512vnni"));
  add(avx512_bf16, avx512_vnni, __builtin_cpu_supports("avx512bf16"));
  if (const std::size_t bytes = win32::l2_bytes_of_first_core()) cpu.l2_bytes = bytes;
  return cpu;
}

}  // namespace ferry
