#include "cpu/plan/workspace.h"

#include <utility>

namespace ferry::cpu {
namespace {

/// Frees the old pages first, to keep the peak low. The 25% headroom costs nothing until it is
/// touched, and saves reallocating for each slightly larger input.
void grow(Pages& pages, std::uint64_t bytes) {
  pages = Pages();
  pages = Pages(bytes + bytes / 4);
}

}  // namespace

Plan& Workspace::plan_for(const Network& network, Blueprints& blueprints, const Machine& machine) {
  constexpr std::size_t plans_kept = 16;
  std::list<Plan>& plans = plans_[&network];
  const auto found =
      std::ranges::find_if(plans, [&](const Plan& plan) { return plan.blueprint->key == key_; });
  if (found != plans.end()) {
    plans.splice(plans.begin(), plans, found);
    return plans.front();
  }

  std::shared_ptr<const Blueprint> blueprint = blueprints.find_or_make(network, key_, machine);
  if (std::cmp_greater(blueprint->layout.size, tensors_.size())) {
    for (auto& [region, stale] : plans_) stale.clear();
    grow(tensors_, blueprint->layout.size);
  }
  plans.emplace_front(std::move(blueprint), network, machine, tensors_.data());
  if (plans.size() > plans_kept) plans.pop_back();
  return plans.front();
}

std::byte* Workspace::scratch(std::size_t bytes) {
  if (bytes > scratch_.size()) grow(scratch_, bytes);
  return scratch_.data();
}

}  // namespace ferry::cpu
