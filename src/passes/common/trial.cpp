#include "passes/common/trial.h"

#include <algorithm>
#include <map>

#include "backends/ort/providers.h"
#include "base/error.h"
#include "base/log.h"
#include "bench/timing.h"
#include "bench/workload.h"
#include "data/data.h"
#include "data/interface.h"
#include "os/cpus.h"

namespace ferry::passes {

std::optional<Tensors> usual_inputs(const ir::Module& module, int threads) {
  try {
    const ModelHeader header = header_of(module, "the model");
    const Workload workload(header, {});
    Tensors inputs = workload.inputs(workload.natural_batch(), Integers::by_name);
    verification::open_runner(module, {.threads = threads})(inputs);
    return inputs;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::internal) throw;
    log::detail(error.what());
    return std::nullopt;
  }
}

Tensors typical_inputs(const verification::Judge& judge) {
  std::multimap<std::size_t, Tensors> by_size;
  for (const verification::Sample& sample : judge.judged()) {
    const Tensors inputs = sample.inputs();
    std::size_t size = 0;
    for (const auto& [name, tensor] : inputs) size += tensor.size();
    by_size.emplace(size, inputs);
    if (by_size.size() == 5) break;
  }
  return std::next(by_size.begin(), std::ssize(by_size) / 2)->second;
}

Timing time_both(const ir::Module& before, const ir::Module& after, const Tensors& inputs,
                 const verification::Engine& engine, double most_seconds) {
  const verification::Runner run_before = open_runner(before, engine);
  const verification::Runner run_after = open_runner(after, engine);
  run_before(inputs);
  const double seconds =
      std::clamp(0.2 * milliseconds_of([&] { run_before(inputs); }), 0.02, most_seconds);
  const std::vector<Latency> latencies =
      time_in_alternation({[&] { run_before(inputs); }, [&] { run_after(inputs); }}, {seconds});
  return {std::string(loaded_provider(engine.provider).name),
          engine.threads > 0 ? engine.threads : default_threads(), latencies[0].p50,
          latencies[1].p50};
}

Timing median_of(std::vector<Timing> timings) {
  std::ranges::sort(timings, {}, &Timing::speedup);
  return timings.at((timings.size() - 1) / 2);
}

Timing time_against(double bar, const std::function<Timing()>& time) {
  constexpr int majority = 3;
  constexpr double far = 1.3;
  std::vector<Timing> timings;
  for (int above = 0, below = 0; above < majority && below < majority;) {
    const double speedup = timings.emplace_back(time()).speedup();
    log::detail(fmt::format("timed at {:.3f} times the speed", speedup));
    if (timings.size() == 1 && (speedup > bar * far || speedup < bar / far)) break;
    ++(speedup >= bar ? above : below);
  }
  return median_of(std::move(timings));
}

void require_evidence(const verification::Judge& judge, bool force, const std::string& name) {
  if (force || judge.unchecked().empty()) return;
  fail(
      "{}: the result could not be checked, so nothing was written: {}; give --data on which it "
      "varies, or use --force",
      name, judge.unchecked());
}

verification::SampleSettings samples_for_checks(const ir::Module& module, const std::string& name,
                                                const AccuracyOptions& options) {
  verification::SampleSettings settings{.data = options.data, .recipe = options.recipe};
  const ModelHeader header = header_of(module, name);
  for (const auto& sample : verification::list_samples(header, {.given = options.samples})) {
    if (settings.given.size() < settings.most_data) settings.given.push_back(sample.inputs());
  }
  return settings;
}

}  // namespace ferry::passes
