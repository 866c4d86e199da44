// Lets the VNNI kernels be tested, as they were compiled, on a CPU that lacks VNNI.
#pragma once

#include <vector>

#include "base/isa.h"

namespace ferry::cpu {

/// The instruction sets of this CPU, and those that lack only VNNI. From this call on, a vpdpbusd
/// or vpdpwssd that the CPU refuses is carried out by a signal handler, a thousand times slower.
std::vector<Isa> isas_with_emulated_vnni();

}  // namespace ferry::cpu
