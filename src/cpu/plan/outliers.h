#pragma once

#include <span>

#include "cpu/host.h"
#include "os/isa.h"

namespace ferry::cpu {

/// Whether a value is not finite, or the largest lies far above the bulk, as a no-data mark does.
/// Winograd would round all of that value's tile as coarsely as the value itself.
bool has_outliers(Isa isa, std::span<const float> values, Host& host, int threads);

}  // namespace ferry::cpu
