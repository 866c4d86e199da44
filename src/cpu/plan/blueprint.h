#pragma once

#include <list>
#include <mutex>

#include "cpu/plan/network.h"
#include "cpu/plan/program.h"

namespace ferry::cpu {

/// What a plan is made for.
struct PlanKey {
  /// For each input, a count and then that many numbers: its shape, or its elements if they are
  /// integers.
  Integers signature;
  int threads = 1;
  bool has_outliers = false;  ///< See Operands.

  bool operator==(const PlanKey&) const = default;
};

/// All of a plan that holds no address: shapes, fusions, bands and the layout of memory.
struct Blueprint {
  PlanKey key;
  Program program;
  MemoryLayout layout;

  /// Throws if the network cannot take inputs of this size.
  Blueprint(const Network& network, PlanKey made_for, const Machine& machine);
};

/// The latest ones of a network, which all its callers share.
class Blueprints {
 public:
  std::shared_ptr<const Blueprint> find_or_make(const Network& network, const PlanKey& key,
                                                const Machine& machine);

 private:
  std::mutex mutex_;
  std::list<std::shared_ptr<const Blueprint>> latest_;
};

}  // namespace ferry::cpu
