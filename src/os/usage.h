// What this process uses of the machine.
#pragma once

#include <cstddef>

namespace ferry {

/// The most memory that has been resident at once.
std::size_t peak_memory_bytes();

/// Returns once no other thread of this process is busy, or after a second.
void wait_until_idle();

}  // namespace ferry
