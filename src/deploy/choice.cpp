#include "deploy/choice.h"

#include <algorithm>

#include "backends/ort/providers.h"
#include "base/error.h"
#include "compare/tolerance.h"
#include "deploy/precision.h"
#include "deploy/targets.h"
#include "os/cpu_info.h"

namespace ferry::deployment {
namespace {

using Candidate = DeployReport::Candidate;

/// Accuracy is traded only for a gain of 5% or more that is larger than the two timings' spreads.
bool is_clearly_faster(const Candidate& rival, const Candidate& exact) {
  constexpr double least_speedup = 1.05;
  return rival.median_ms * least_speedup <= exact.median_ms &&
         exact.median_ms - rival.median_ms > rival.spread_ms() + exact.spread_ms();
}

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

std::string kind_of(const Candidate& candidate) {
  return (candidate.is_pruned ? "pruned " : "") + candidate.precision;
}

/// Whether it may replace the lossless candidate without the user having asked for it.
bool may_win(const Candidate& candidate, const DeployOptions& options) {
  if (!candidate.accuracy || candidate.accuracy->is_generated) return false;
  if (precision_of(candidate) == Precision::bf16) {
    // Narrow layers stay float32. If all do, any gain is noise, and bf16 only limits the CPUs.
    return candidate.accuracy->samples >= fewest_samples / 2 &&
           candidate.accuracy->snr_db < verification::min_snr_db(verification::Precision::float32);
  }
  // A CPU computes float16 in float32, so a gain there would be noise.
  return precision_of(candidate) != Precision::fp16 ||
         (options.target.empty() ? !is_on_cpu(candidate.provider)
                                 : target_named(options.target).is_gpu);
}

}  // namespace

bool is_exact(const Candidate& candidate, const Candidate& first) {
  return candidate.precision == first.precision && !candidate.is_pruned;
}

Choice choose(std::span<const Candidate> candidates, const DeployOptions& options,
              const std::string& why_no_other) {
  const std::string& given = candidates.front().precision;
  const auto keep = [&](const Candidate* candidate, std::string reason) {
    return Choice{static_cast<std::size_t>(candidate - candidates.data()), std::move(reason)};
  };
  const auto is_allowed = [&](const Candidate& each) {
    return allows(options, precision_of(each));
  };
  const auto is_fit = [&](const Candidate& each) {
    return is_allowed(each) && each.is_within_budget;
  };
  const auto is_made = [&](const Candidate& each) { return !is_exact(each, candidates.front()); };
  const Candidate* exact = fastest(candidates, [&](auto& c) { return is_fit(c) && !is_made(c); });
  const auto is_rival = [&](const Candidate& each) {
    return is_made(each) && is_allowed(each) && (exact == nullptr || may_win(each, options));
  };
  const auto is_fit_rival = [&](const Candidate& each) { return is_fit(each) && is_rival(each); };
  const Candidate* rival = fastest(candidates, [&](const Candidate& each) {
    return is_fit_rival(each) && !options.target.empty() && precision_of(each) == Precision::int8;
  });
  if (rival == nullptr) rival = fastest(candidates, is_fit_rival);
  const auto breach_of = [](const Candidate& each) {
    return fmt::format("{} is past the budget: {}", kind_of(each), each.accuracy->reason);
  };
  // Most users want int8, so a reason about another precision also says why int8 was not kept.
  const auto and_int8 = [&](const Candidate& subject) -> std::string {
    if (precision_of(subject) == Precision::int8 || !allows(options, Precision::int8)) return "";
    const auto int8 = std::ranges::find(candidates, Precision::int8, precision_of);
    if (int8 == candidates.end()) return "; " + why_no_other;
    const auto is_fit_int8 = [&](auto& each) {
      return precision_of(each) == Precision::int8 && is_fit(each);
    };
    return std::ranges::any_of(candidates, is_fit_int8) ? "" : "; " + breach_of(*int8);
  };

  if (exact == nullptr && rival == nullptr) {
    const Candidate* rejected = fastest(candidates, is_allowed);
    if (rejected == nullptr) fail("no model of the precision asked for was made: {}", why_no_other);
    if (options.force && !rejected->accuracy->outputs.empty()) {
      return keep(rejected, breach_of(*rejected) + "; it was kept by force");
    }
    fail("{}; nothing was written. Raise --max-drop, or keep it with --force",
         breach_of(*rejected));
  }
  if (rival == nullptr) {
    const Candidate* rejected = fastest(candidates, is_rival);
    return keep(exact,
                rejected == nullptr ? why_no_other : breach_of(*rejected) + and_int8(*rejected));
  }
  const std::string kind = kind_of(*rival);
  if (exact == nullptr) {
    return keep(rival, allows(options, precision_named(given))
                           ? fmt::format("{} is within the budget, and {} is not", kind, given)
                           : kind + " was asked for, and is within the budget");
  }
  if (!options.target.empty()) {
    return keep(rival, fmt::format("{} is within the budget, and this machine's times do not "
                                   "speak for {}; time it there with ferry bench",
                                   kind, options.target));
  }
  if (is_clearly_faster(*rival, *exact)) {
    return keep(rival, fmt::format("{} is within the budget, and takes {} where {} takes {}{}",
                                   kind, timed(*rival), given, timed(*exact), and_int8(*rival)));
  }
  std::string reason = fmt::format(
      "{} is within the budget but not clearly faster here: it takes {}, and {} takes {}, with "
      "spreads of {:.2g} and {:.2g} ms",
      kind, timed(*rival), given, timed(*exact), rival->spread_ms(), exact->spread_ms());
  if (precision_of(*rival) != Precision::int8) return keep(exact, reason + and_int8(*rival));
  if (!has_dot_product(best_isa())) reason += " (this CPU has no 8-bit dot product, such as VNNI)";
  return keep(exact, reason + "; for the smaller file, use --precision int8");
}

}  // namespace ferry::deployment
