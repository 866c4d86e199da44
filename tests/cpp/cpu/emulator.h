// Runs VNNI's and BF16's instructions on a CPU that lacks them, by catching the fault of each.
#pragma once

#include <vector>

#include "os/isa.h"

namespace ferry::cpu {

/// For the rest of the process. It is slow, so keep the work small. False on a system where
/// it cannot be done.
bool emulate_missing_instructions();

/// Does that, and gives this CPU's instruction sets, each with its VNNI form.
std::vector<Isa> isas_with_emulated_vnni();

}  // namespace ferry::cpu
