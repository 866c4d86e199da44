#include "runtime/bench/bench.h"

#include <algorithm>
#include <list>

#include "base/counters.h"
#include "base/cpus.h"
#include "base/error.h"
#include "base/isolate.h"
#include "base/usage.h"
#include "runtime/bench/workload.h"
#include "runtime/exact_int8.h"
#include "runtime/ort.h"
#include "runtime/providers.h"
#include "runtime/session.h"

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

bool is_quantized(const ModelHeader& header) {
  const auto is_int8 = [](const auto& entry) {
    const auto has = [&](const char* word) { return entry.first.find(word) != std::string::npos; };
    return has("uantize") || has("QLinear") || has("Integer") || has("::QGemm");
  };
  return std::ranges::any_of(header.operators, is_int8);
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

class Bench {
 public:
  Bench(const std::filesystem::path& model, const BenchSettings& settings)
      : settings_(settings),
        file_(model),
        workload_(file_.header(), settings),
        threads_(without_repeats(settings.threads, {default_threads()})),
        batches_(without_repeats(settings.batches, {workload_.natural_batch()})) {
    for (const int batch : batches_) workload_.check_batch(batch);
    report_.model = model;
    report_.cpus = usable_cpus();
    report_.exact_int8_mode = ort_int8_saturates() && is_quantized(file_.header());
    for (const std::string& name : without_repeats(settings.providers, {"auto"})) {
      if (name != "auto") named_.emplace_back(provider_named(name).name);
    }
  }

  BenchReport run(const std::function<void(std::size_t, std::size_t)>& on_progress) {
    // This also brings the files into the disk cache, so that the first candidate need not.
    integers_ = run_isolated([&] { return find_valid_integers(); });
    std::vector<std::vector<Candidate>> contests;
    const std::size_t steps = 2 * threads_.size() * batches_.size();
    std::size_t step = 0;
    for (const int threads : threads_) {
      for (const int batch : batches_) {
        contests.push_back(enter_candidates(threads, batch));
        on_progress(++step, steps);
      }
    }
    // Only from here on is ONNX Runtime in this process.
    report_.onnxruntime = ort_library().version;
    report_.pictures = workload_.time_pictures();
    for (std::vector<Candidate>& rivals : contests) {
      race(rivals);
      std::ranges::move(rivals, std::back_inserter(report_.candidates));
      on_progress(++step, steps);
    }
    return std::move(report_);
  }

 private:
  Options options_for(const std::string& provider, int threads) const {
    Options options = settings_.options;
    options.provider = provider;
    options.threads = threads;
    return options;
  }

  Options reference_options() const {
    Options options = options_for("cpu", std::ranges::max(threads_));
    options.optimization = Options::Optimization::none;
    return options;
  }

  Integers find_valid_integers() const {
    const Session reference(file_, reference_options());
    std::string first_failure;
    for (const Integers integers : {Integers::by_name, Integers::ones, Integers::zeros}) {
      const Tensors inputs = workload_.inputs(batches_.front(), integers);
      try {
        reference.run(inputs);
        return integers;
      } catch (const Error& error) {
        if (!settings_.data.empty()) throw;
        if (first_failure.empty()) first_failure = error.what();
      }
    }
    refuse("{}; those inputs were generated, so give sizes with --shape or real ones with --data",
           first_failure);
  }

  Footprint measure_footprint(const Options& options, int batch) const {
    const Tensors inputs = workload_.inputs(batch, integers_);
    const CpuCounters counters;  // Before the threads start, so that they are counted.
    std::optional<Session> session;
    Footprint footprint;
    footprint.load_ms = milliseconds_of([&] { session.emplace(file_, options); });
    footprint.first_run_ms = milliseconds_of([&] { session->run(inputs); });
    session->run(inputs);  // ORT plans its memory in the first run, and takes it in the second.
    footprint.peak_memory_bytes = peak_memory_bytes();
    footprint.instructions_per_cycle =
        counters.instructions_per_cycle([&] { session->run(inputs); });
    return footprint;
  }

  /// A provider that fails is left out, unless it was asked for by name or is the last resort.
  std::vector<Candidate> enter_candidates(int threads, int batch) {
    const bool takes_all = named_.empty() || std::ranges::count(settings_.providers, "auto") > 0;
    std::vector<Candidate> rivals;
    for (const Provider& provider : all_providers()) {
      const std::string name(provider.name);
      const bool is_named = std::ranges::count(named_, name) > 0;
      if (!is_named && !takes_all) continue;
      try {
        const Options options = options_for(name, threads);
        const Footprint footprint = run_isolated([&] { return measure_footprint(options, batch); });
        rivals.push_back(
            {.provider = name, .threads = threads, .batch = batch, .footprint = footprint});
      } catch (const Error& error) {
        if (is_named || &provider == &all_providers().back()) throw;
        report_.unavailable.emplace(name, error.what());
      }
    }
    return rivals;
  }

  void race(std::vector<Candidate>& rivals) const {
    const Tensors inputs = workload_.inputs(rivals.front().batch, integers_);
    const Tensors reference = Session(file_, reference_options()).run(inputs);
    std::list<Session> sessions;
    std::vector<std::function<void()>> runs;
    for (Candidate& rival : rivals) {
      const Session& session =
          sessions.emplace_back(file_, options_for(rival.provider, rival.threads));
      rival.error = measure_error(reference, session.run(inputs));
      for (const auto& [name, tensor] : inputs) rival.inputs[name] = tensor.shape();
      runs.emplace_back([&] { session.run(inputs); });
    }
    const std::vector<Latency> latencies = time_in_alternation(runs, settings_.budget);
    sessions.clear();

    for (std::size_t i = 0; i < rivals.size(); ++i) {
      Candidate& rival = rivals[i];
      rival.latency = latencies[i];
      rival.throughput = 1000 * rival.batch / rival.latency.mean;
      if (!settings_.profile) continue;
      constexpr std::size_t most_profiled_runs = 50;  // ORT's trace grows by a kilobyte a node.
      rival.layers =
          time_layers(file_, options_for(rival.provider, rival.threads), inputs,
                      static_cast<int>(std::min(rival.latency.runs, most_profiled_runs)));
    }
    rank(rivals);
  }

  const BenchSettings& settings_;
  const ModelFile file_;
  const Workload workload_;
  const std::vector<int> threads_;
  const std::vector<int> batches_;
  std::vector<std::string> named_;
  Integers integers_ = Integers::by_name;
  BenchReport report_;
};

}  // namespace

BenchReport bench(const std::filesystem::path& model, const BenchSettings& settings,
                  const std::function<void(std::size_t, std::size_t)>& on_progress) {
  return Bench(model, settings).run(on_progress);
}

}  // namespace ferry
