#pragma once

namespace ferry {

/// The CPUs that this process can keep busy: its affinity mask, capped by a container's quota.
int usable_cpus();

/// The same, less ARM's little cores and Windows' efficiency cores:
/// a layer is as slow as its slowest thread.
int default_threads();

}  // namespace ferry
