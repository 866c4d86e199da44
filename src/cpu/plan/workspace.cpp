#include "cpu/plan/workspace.h"

namespace ferry::cpu {
namespace {

/// Frees the old pages first, to keep the peak low. The 25% headroom costs nothing until it is
/// touched, and saves reallocating for each slightly larger input.
void grow(Pages& pages, std::size_t bytes) {
  pages = Pages();
  pages = Pages(bytes + bytes / 4);
}

}  // namespace

Plan& Workspace::plan_for(const Network& network, const Machine& machine, int threads) {
  constexpr std::size_t plans_kept = 16;
  std::list<Plan>& plans = plans_[&network];
  const auto found = std::ranges::find_if(plans, [&](const Plan& plan) {
    return plan.threads == threads && plan.signature == signature_;
  });
  if (found != plans.end()) {
    plans.splice(plans.begin(), plans, found);
    return plans.front();
  }

  const auto reserve = [this](std::size_t bytes) {
    if (bytes > tensors_.size()) {
      for (auto& [region, stale] : plans_) stale.clear();
      grow(tensors_, bytes);
    }
    return tensors_.data();
  };
  std::list<Plan> made;  // Apart from `plans`, which `reserve` may empty.
  made.emplace_back(network, signature_, machine, threads, reserve);
  plans.splice(plans.begin(), made);
  if (plans.size() > plans_kept) plans.pop_back();
  return plans.front();
}

std::byte* Workspace::scratch(std::size_t bytes) {
  if (bytes > scratch_.size()) grow(scratch_, bytes);
  return scratch_.data();
}

}  // namespace ferry::cpu
