#include "cpu/plan/blueprint.h"

namespace ferry::cpu {

Blueprint::Blueprint(const Network& network, PlanKey made_for, const Machine& machine)
    : key(std::move(made_for)), program(trace(network, key.signature)) {
  const FlushDenormals flush;  // Trying a chain may transform weights.
  fuse(program);
  skip_padding(program);
  for (Call& call : program.calls) call.has_outliers = key.has_outliers;
  chain(program, machine, key.threads);
  layout = lay_out_memory(program, machine);
}

std::shared_ptr<const Blueprint> Blueprints::find_or_make(const Network& network,
                                                          const PlanKey& key,
                                                          const Machine& machine) {
  constexpr std::size_t most_kept = 64;
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(latest_, key, &Blueprint::key);
  if (found != latest_.end()) {
    latest_.splice(latest_.begin(), latest_, found);
  } else {
    latest_.push_front(std::make_shared<const Blueprint>(network, key, machine));
    if (latest_.size() > most_kept) latest_.pop_back();
  }
  return latest_.front();
}

}  // namespace ferry::cpu
