#include "emulator.h"
#include "os/cpu_info.h"

namespace ferry::cpu {

bool emulate_missing_instructions() { return false; }
std::vector<Isa> isas_with_emulated_vnni() { return supported_isas(); }

}  // namespace ferry::cpu
