#pragma once

#include <cstddef>
#include <vector>

#include "os/isa.h"

namespace ferry {

/// All that the engine knows of a CPU. A test can make one up.
struct CpuInfo {
  Isa isa;
  std::size_t l2_bytes = 512 << 10;  ///< Of one core.
  bool is_amd = false;
  bool splits_avx512 = false;  ///< It runs AVX-512 on 256-bit units, as Zen 4 does.
};

const CpuInfo& this_cpu();

/// The same with only the features that FERRY_ISA allows. Refuses a name that it does not know.
CpuInfo allowed_cpu();
inline Isa best_isa() { return allowed_cpu().isa; }

/// The named sets that this CPU runs, the best last.
std::vector<Isa> supported_isas();

}  // namespace ferry
