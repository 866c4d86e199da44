#include "bench/bench.h"

#include <algorithm>
#include <cmath>

#include "backends/backend.h"
#include "backends/ort/about.h"
#include "backends/ort/exact_int8.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "bench/isolated_run.h"
#include "bench/layer_times.h"
#include "bench/workload.h"
#include "model_file/rknn_file.h"
#include "os/counters.h"
#include "os/cpus.h"
#include "os/usage.h"

namespace ferry {
namespace {

template <typename T>
std::vector<T> without_repeats(const std::vector<T>& values, const std::vector<T>& if_none) {
  std::vector<T> result;
  for (const T& value : values.empty() ? if_none : values) {
    if (std::ranges::count(result, value) == 0) result.push_back(value);
  }
  return result;
}

/// Each provider gets the options that it knows, and the device unless it is CPU-only. An option
/// that none knows is still passed on, so that it is refused and not silently dropped.
std::vector<Options> share_out(const Options& given, const std::vector<std::string>& names) {
  const auto provider = [](const Options& options) -> auto& {
    return provider_named(options.provider);
  };
  std::vector<Options> entrants(names.size(), given);
  for (std::size_t i = 0; i < names.size(); ++i) entrants[i].provider = names[i];
  const auto withhold = [&](auto is_suited, auto take_away) {
    if (std::ranges::none_of(entrants, is_suited, provider)) return false;
    for (Options& entrant : entrants) {
      if (!is_suited(provider(entrant))) take_away(entrant);
    }
    return true;
  };
  for (const auto& option : given.provider_options) {
    const auto erase = [&](Options& entrant) { entrant.provider_options.erase(option.first); };
    if (!withhold([&](auto& each) { return has_option(each, option.first); }, erase)) {
      withhold([](auto& each) { return !each.options; }, erase);
    }
  }
  withhold([](auto& each) { return each.hardware != "cpu"; },
           [](auto& entrant) { entrant.device = ""; });
  return entrants;
}

void rank(std::vector<Candidate>& rivals) {
  std::ranges::stable_sort(rivals, {}, [](const Candidate& rival) { return rival.latency.p50; });
  const auto baseline = std::ranges::find(rivals, "cpu", &Candidate::provider);
  int place = 0;
  for (Candidate& rival : rivals) {
    rival.rank = ++place;
    if (baseline != rivals.end()) rival.speedup = baseline->latency.p50 / rival.latency.p50;
  }
}

/// Why the model does not run on the inputs, or nothing.
Words try_inputs(const Words& words) {
  const IsolatedRun run(words);
  const auto backend = open_backend(run.file, run.options);
  try {
    backend->run(run.inputs);
    return {};
  } catch (const Error& error) {
    return {error.what(), std::to_string(static_cast<int>(error.kind()))};
  }
}
const Question why_it_fails("failure", try_inputs);

/// The fields of a Footprint.
Words take_footprint(const Words& words) {
  const IsolatedRun run(words);
  const CpuCounters counters;  // Before the threads start, so that they are counted.
  std::unique_ptr<Backend> backend;
  const double load_ms = milliseconds_of(
      [&] { backend = open_backend(run.file, run.options, Backend::Voice::quiet); });
  const auto run_once = [&] { backend->run(run.inputs); };
  const double first_run_ms = milliseconds_of(run_once);
  run_once();  // ORT plans its memory in the first run, and takes it in the second.
  return {fmt::to_string(load_ms), fmt::to_string(first_run_ms),
          fmt::to_string(peak_memory_bytes()),
          fmt::to_string(counters.instructions_per_cycle(run_once).value_or(0))};
}
const Question what_it_takes("footprint", take_footprint);

class Bench {
 public:
  Bench(const std::filesystem::path& model, const BenchSettings& settings)
      : settings_(settings),
        file_(model),
        workload_(file_.header(), settings),
        threads_(without_repeats(settings.threads, {default_threads()})),
        batches_(without_repeats(settings.batches, {workload_.natural_batch()})) {
    for (const int batch : batches_) workload_.check_batch(batch);
    report_.model = model.string();
    report_.cpus = usable_cpus();
    report_.exact_int8_mode = ort_int8_saturates() && can_saturate(file_);
    if (is_rknn(file_.bytes())) {
      entrants_.emplace_back(settings.options).provider = named_.emplace_back("rknn");
      return;
    }
    for (const std::string& name : without_repeats(settings.providers, {"auto"})) {
      if (name != "auto") named_.emplace_back(provider_named(name).name);
    }
    choose_entrants();
  }

  BenchReport run(const std::function<void(std::size_t, std::size_t)>& on_progress) {
    // This also brings the files into the disk cache, so that the first candidate need not.
    integers_ = find_valid_integers();
    std::vector<std::vector<Candidate>> races;
    const std::size_t steps = 2 * threads_.size() * batches_.size();
    std::size_t step = 0;
    for (const int threads : threads_) {
      for (const int batch : batches_) {
        races.push_back(enter_candidates(threads, batch));
        on_progress(++step, steps);
      }
    }
    // Only from here on is ONNX Runtime in this process.
    report_.onnxruntime = ort_version();
    report_.images = workload_.time_images();
    for (std::vector<Candidate>& rivals : races) {
      race(rivals);
      std::ranges::move(rivals, std::back_inserter(report_.candidates));
      on_progress(++step, steps);
    }
    return std::move(report_);
  }

 private:
  void choose_entrants() {
    std::vector<std::string> names = named_;
    if (named_.empty() || std::ranges::count(settings_.providers, "auto") > 0) {
      std::ranges::copy(which_providers.ask(), std::back_inserter(names));
    }
    entrants_ = share_out(settings_.options, without_repeats(names, {}));
    for (const Options& entrant : entrants_)
      check_request(provider_named(entrant.provider), entrant);
  }

  Options options_for(const std::string& provider, int threads, const Tensors& inputs) const {
    Options options = *std::ranges::find(entrants_, provider, &Options::provider);
    options.threads = threads;
    for (const auto& [name, tensor] : inputs) options.largest_shapes[name] = tensor.shape();
    return options;
  }

  Options reference_options() const {
    if (is_rknn(file_.bytes())) return entrants_.front();
    return {.provider = all_providers().back().name,
            .threads = std::ranges::max(threads_),
            .optimization = Options::Optimization::none};
  }

  Integers find_valid_integers() const {
    std::string first_failure;
    for (const Integers integers : {Integers::by_name, Integers::ones, Integers::zeros}) {
      const Words failure = why_it_fails.ask(
          words_of(reference_options(), file_, workload_.inputs(batches_.front(), integers)));
      if (failure.empty()) return integers;
      const auto kind = static_cast<Error::Kind>(std::stoi(failure[1]));
      if (kind == Error::Kind::internal || !settings_.data.empty()) throw Error(failure[0], kind);
      if (first_failure.empty()) first_failure = failure[0];
    }
    refuse("{}; those inputs were generated, so give sizes with --shape or real ones with --data",
           first_failure);
  }

  Footprint measure_footprint(const std::string& provider, int threads, int batch) const {
    const Words run =
        words_of(options_for(provider, threads, {}), file_, workload_.inputs(batch, integers_));
    const Words figures = what_it_takes.ask(run);
    Footprint footprint{std::stod(figures[0]), std::stod(figures[1]),
                        static_cast<std::size_t>(std::stoull(figures[2]))};
    if (const double rate = std::stod(figures[3]); rate > 0)
      footprint.instructions_per_cycle = rate;
    return footprint;
  }

  /// A provider that fails is left out, unless it was asked for by name or is the last resort.
  std::vector<Candidate> enter_candidates(int threads, int batch) {
    std::vector<Candidate> rivals;
    for (const Options& entrant : entrants_) {
      const std::string& name = entrant.provider;
      try {
        const Footprint footprint = measure_footprint(name, threads, batch);
        rivals.push_back(
            {.provider = name, .threads = threads, .batch = batch, .footprint = footprint});
      } catch (const Error& error) {
        if (std::ranges::count(named_, name) > 0 || name == all_providers().back().name) throw;
        report_.unavailable.emplace(name, error.what());
      }
    }
    return rivals;
  }

  void race(std::vector<Candidate>& rivals) const {
    const Tensors inputs = workload_.inputs(rivals.front().batch, integers_);
    const Tensors reference = open_backend(file_, reference_options())->run(inputs);
    std::vector<std::unique_ptr<Backend>> backends;
    std::vector<std::function<void()>> runs;
    for (Candidate& rival : rivals) {
      const Backend& backend = *backends.emplace_back(
          open_backend(file_, options_for(rival.provider, rival.threads, inputs)));
      rival.onnxruntime = backend.version();
      rival.cpu_nodes = backend.placement().cpu_nodes;
      rival.error = measure_error(reference, backend.run(inputs));
      if (is_rknn(file_.bytes())) rival.error = {NAN, NAN};  // Nothing else can run it.
      for (const auto& [name, tensor] : inputs) rival.inputs[name] = tensor.shape();
      runs.emplace_back([&] { backend.run(inputs); });
    }
    const std::vector<Latency> latencies = time_in_alternation(runs, settings_.budget);
    backends.clear();

    for (std::size_t i = 0; i < rivals.size(); ++i) {
      Candidate& rival = rivals[i];
      rival.latency = latencies[i];
      rival.throughput = 1000 * rival.batch / rival.latency.mean;
      if (!settings_.profile || is_rknn(file_.bytes())) continue;
      constexpr std::size_t most_profiled_runs = 50;  // ORT's trace grows by a kilobyte a node.
      rival.layers =
          time_layers(file_, options_for(rival.provider, rival.threads, inputs), inputs,
                      static_cast<int>(std::min(rival.latency.runs, most_profiled_runs)));
      rival.peaks = measure_peaks(rival.layers, rival.threads);
    }
    rank(rivals);
  }

  const BenchSettings& settings_;
  const ModelFile file_;
  const Workload workload_;
  const std::vector<int> threads_;
  const std::vector<int> batches_;
  std::vector<std::string> named_;
  std::vector<Options> entrants_;
  Integers integers_ = Integers::by_name;
  BenchReport report_;
};

}  // namespace

BenchReport bench(const std::filesystem::path& model, const BenchSettings& settings,
                  const std::function<void(std::size_t, std::size_t)>& on_progress) {
  return Bench(model, settings).run(on_progress);
}

}  // namespace ferry
