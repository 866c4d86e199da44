#include "deploy/race.h"

#include <algorithm>
#include <array>

#include "backends/backend.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "base/log.h"
#include "bench/layer_times.h"
#include "bench/timing.h"
#include "compare/tolerance.h"
#include "deploy/choice.h"
#include "model_file/run_limits.h"

namespace ferry::deployment {
namespace {

/// Stops early once the candidate is clearly within or past the budget.
Accuracy judge_briefly(const verification::Judge& judge, const verification::Runner& candidate) {
  struct Round {
    std::size_t samples;
    double margin;  ///< Stop if the loss is this many times under or over the budget.
  };
  constexpr std::array<Round, 2> rounds = {{{32, 20}, {128, 2}}};
  for (const auto& [samples, margin] : rounds) {
    if (judge.judged().size() <= rounds.back().samples) break;
    Accuracy accuracy = judge.judge(candidate, samples);
    if (accuracy.budget_used * margin < 1 || accuracy.budget_used > margin) return accuracy;
  }
  return judge.judge(candidate);
}

Options options_for(const Form& form, const std::string& provider, int threads) {
  return {.provider = provider, .provider_options = form.provider_options, .threads = threads};
}

}  // namespace

std::vector<std::string> providers_to_try(const DeployOptions& options) {
  std::vector<std::string> names = {"cpu"};
  const auto add = [&](const std::string& name) {
    const std::string loaded(loaded_provider(name).name);
    if (std::ranges::count(names, loaded) == 0) names.push_back(loaded);
  };
  for (const std::string& name : options.providers) add(name);
  if (!options.providers.empty()) return names;
  for (const char* name : {"ferry", "cuda", "tensorrt", "webgpu"}) {
    try {
      add(load_if_suitable(provider_named(name)).provider.name);
    } catch (const Error& error) {
      log::detail(error.what());
    }
  }
  return names;
}

std::string why_refused(const Form& form, const std::string& provider) {
  try {
    const auto backend =
        open_backend(ModelFile(form.file), options_for(form, provider, 1), Backend::Voice::quiet);
    return {};
  } catch (const Error& error) {
    rethrow_if_ours(error);
    // The file's temporary name would mean nothing to the user.
    const std::string message = error.what();
    const std::string prefix = form.file.string() + ": ";
    return message.substr(message.starts_with(prefix) ? prefix.size() : 0);
  }
}

Race::Race(std::span<const Form> forms, const verification::Judge& judge,
           const DeployOptions& options, Tensors inputs)
    : forms_(forms), judge_(judge), options_(options), inputs_(std::move(inputs)) {}

void Race::run(bool can_be_judged, DeployReport& report) const {
  std::vector<std::unique_ptr<Backend>> backends;
  std::vector<std::function<void()>> runs;
  const auto enter = [&](const Form& form, const std::string& provider) {
    const Backend& backend = *backends.emplace_back(open_backend(
        ModelFile(form.file, report.source), options_for(form, provider, options_.threads)));
    backend.run(inputs_);
    DeployReport::Candidate candidate{.precision = std::string(word_for(form.precision)),
                                      .provider = provider,
                                      .bytes = form.bytes,
                                      .is_fused = form.is_fused,
                                      .is_pruned = form.is_pruned,
                                      .provider_options = form.provider_options};
    if (can_be_judged) {
      candidate.accuracy =
          judge_briefly(judge_, [&](const Tensors& inputs) { return backend.run(inputs); });
    }
    // Even a zero budget allows float32 rounding, which can flip a tie.
    const double rounding_db = verification::min_snr_db(verification::Precision::float32);
    candidate.is_within_budget =
        !candidate.accuracy || candidate.accuracy->is_within_budget ||
        (is_exact(candidate, {.precision = std::string(word_for(forms_.front().precision))}) &&
         candidate.accuracy->snr_db >= rounding_db &&
         (candidate.accuracy->top1 || candidate.accuracy->flags));
    report.candidates.push_back(std::move(candidate));
    runs.emplace_back([&] { backend.run(inputs_); });
  };
  for (const Form& form : forms_) {
    for (const std::string& provider : form.providers) {
      if (provider == RunLimits::of(read_header(form.file)).avoided_provider) continue;
      try {
        enter(form, provider);
      } catch (const Error& error) {
        rethrow_if_ours(error);
        if (runs.empty()) throw;
        report.warnings.push_back(fmt::format("{} on {} is left out: {}", word_for(form.precision),
                                              provider, error.what()));
      }
    }
  }

  const std::vector<Latency> latencies = time_in_alternation(runs, {.seconds = options_.seconds});
  for (std::size_t i = 0; i < latencies.size(); ++i) {
    report.candidates[i].median_ms = latencies[i].p50;
    report.candidates[i].p90_ms = latencies[i].p90;
    report.candidates[i].speedup = latencies[0].p50 / latencies[i].p50;
  }
  for (const auto& [name, tensor] : inputs_) report.timed_shapes[name] = tensor.shape();
}

std::vector<DeployReport::Layer> Race::slowest_layers(const Form& form,
                                                      const std::string& provider) const {
  constexpr std::size_t most_listed = 10;
  constexpr int runs = 8;
  std::vector<LayerTime> times = time_layers(
      ModelFile(form.file), options_for(form, provider, options_.threads), inputs_, runs);
  std::ranges::stable_sort(times, std::greater(), &LayerTime::microseconds);
  double total = 0;
  for (const LayerTime& time : times) total += time.microseconds;
  std::vector<DeployReport::Layer> layers;
  for (const LayerTime& time : std::span(times).first(std::min(times.size(), most_listed))) {
    const std::string name = time.op == "(overhead)" ? "(between a region's layers)" : time.name;
    layers.push_back({name, time.op, time.kernel.empty() ? time.provider : time.kernel,
                      time.microseconds / 1000, total > 0 ? time.microseconds / total : 0});
  }
  return layers;
}

}  // namespace ferry::deployment
