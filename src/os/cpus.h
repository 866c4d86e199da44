#pragma once

namespace ferry {

/// The CPUs that this process can keep busy: its affinity mask, capped by a container's quota.
int usable_cpus();

/// One for each physical core among those, since two threads on a core share its multipliers.
/// Little and efficiency cores are left out: a layer is as slow as its slowest thread.
int default_threads();

}  // namespace ferry
