#pragma once

#include "cpu/plan/blueprint.h"

namespace ferry::cpu {

/// A blueprint in one caller's memory: the algorithms, tasks and addresses of a run.
struct Plan {
  std::shared_ptr<const Blueprint> blueprint;
  std::vector<Job> jobs;
  std::vector<const Call*> calls;  ///< One for each job.
  Index scratch_bytes = 0;         ///< For each thread.
  Index shared_scratch_bytes = 0;
  bool spreads_outliers = false;  ///< Some job does.

  /// To be set before each run. The jobs hold its address.
  HostTensors host;

  /// `memory` has room for the blueprint's layout.
  Plan(std::shared_ptr<const Blueprint> shared, const Network& network, const Machine& machine,
       std::byte* memory);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;
};

}  // namespace ferry::cpu
