#pragma once

#include <list>
#include <map>

#include "cpu/plan/plan.h"
#include "cpu/plan/team.h"

namespace ferry::cpu {

/// The arena for one run at a time, and the plans that point into it. All regions of a model share
/// it. It grows to fit the largest input seen.
class Workspace {
 public:
  /// The plan for key(), from the region's LRU cache if it is there.
  Plan& plan_for(const Network& network, Blueprints& blueprints, const Machine& machine);

  std::byte* scratch(std::size_t bytes);

  std::size_t bytes() const { return tensors_.size() + scratch_.size(); }

  Team& team() { return team_; }

  /// Kept here so that a run need not allocate.
  PlanKey& key() { return key_; }

 private:
  Team team_;
  Pages tensors_;
  Pages scratch_;
  std::map<const Network*, std::list<Plan>> plans_;  ///< The latest first.
  PlanKey key_;
};

}  // namespace ferry::cpu
