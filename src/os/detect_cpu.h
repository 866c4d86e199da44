#pragma once

#include "os/cpu_info.h"

namespace ferry {

/// Asks the processor and the system. this_cpu() keeps the answer.
CpuInfo detect_cpu();

}  // namespace ferry
