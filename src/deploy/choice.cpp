#include "deploy/choice.h"

#include <algorithm>

#include "base/error.h"
#include "base/isa.h"

namespace ferry::deployment {
namespace {

using Candidate = DeployReport::Candidate;

/// A smaller gain is within the noise of timing, and is not worth any accuracy.
constexpr double least_gain = 1.05;

/// The fastest of the candidates that pass the test; or null.
const Candidate* fastest(std::span<const Candidate> candidates, const auto& passes) {
  const Candidate* best = nullptr;
  for (const Candidate& each : candidates) {
    if (passes(each) && (best == nullptr || each.median_ms < best->median_ms)) best = &each;
  }
  return best;
}

std::string timed(const Candidate& candidate) {
  return fmt::format("{:.3g} ms on {}", candidate.median_ms, candidate.provider);
}

}  // namespace

bool allows(const DeployOptions& options, const std::string& precision) {
  return options.precisions.empty() || std::ranges::count(options.precisions, precision) > 0;
}

Choice choose(std::span<const Candidate> candidates, const DeployOptions& options,
              const std::string& why_no_int8) {
  const std::string& given = candidates.front().precision;
  const auto keep = [&](const Candidate* candidate, std::string reason) {
    return Choice{static_cast<std::size_t>(candidate - candidates.data()), std::move(reason)};
  };
  const auto is_allowed = [&](const Candidate& each) { return allows(options, each.precision); };
  const auto is_fit = [&](const Candidate& each) {
    return is_allowed(each) && each.is_within_budget;
  };
  const auto is_made = [&](const Candidate& each) { return each.precision != given; };
  const Candidate* exact = fastest(candidates, [&](auto& c) { return is_fit(c) && !is_made(c); });
  const Candidate* int8 = fastest(candidates, [&](auto& c) { return is_fit(c) && is_made(c); });

  if (exact == nullptr && int8 == nullptr) {
    const Candidate* rejected = fastest(candidates, is_allowed);
    if (rejected == nullptr) fail("no model of the precision asked for was made: {}", why_no_int8);
    const std::string breach =
        fmt::format("{} is past the budget: {}", rejected->precision, rejected->accuracy->reason);
    if (options.force && !rejected->accuracy->outputs.empty()) {
      return keep(rejected, breach + "; it was kept by force");
    }
    fail("{}; nothing was written. Raise --max-drop, or keep it with --force", breach);
  }
  if (int8 == nullptr) {
    const Candidate* rejected = fastest(candidates, is_made);
    return keep(exact, rejected == nullptr
                           ? why_no_int8
                           : "int8 is past the budget: " + rejected->accuracy->reason);
  }
  if (exact == nullptr) {
    return keep(int8, allows(options, given)
                          ? fmt::format("int8 is within the budget, and {} is not", given)
                          : "int8 was asked for, and is within the budget");
  }
  if (!options.target.empty()) {
    return keep(int8, fmt::format("int8 is within the budget, and this machine's times do not "
                                  "speak for {}; time it there with ferry bench",
                                  options.target));
  }
  if (int8->median_ms * least_gain <= exact->median_ms) {
    return keep(int8, fmt::format("int8 is within the budget, and takes {} where {} takes {}",
                                  timed(*int8), given, timed(*exact)));
  }
  const bool lacks_dot_product = !has_dot_product(best_isa());
  return keep(
      exact,
      fmt::format("int8 is within the budget but not clearly faster here: it takes {}, and "
                  "{} takes {}{}; for the smaller file, use --precision int8",
                  timed(*int8), given, timed(*exact),
                  lacks_dot_product ? " (this CPU has no 8-bit dot product, such as VNNI)" : ""));
}

}  // namespace ferry::deployment
