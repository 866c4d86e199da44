#include "self_test/self_test.h"

#include <algorithm>
#include <memory>
#include <tuple>

#include "backends/backend.h"
#include "backends/ort/about.h"
#include "backends/ort/providers.h"
#include "base/difference.h"
#include "base/error.h"
#include "formats/npy.h"
#include "model/image_feeder.h"
#include "os/cpus.h"
#include "self_test/manifest.h"
#include "tasks/matching.h"
#include "tasks/model_recipe.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using Result = SelfTestReport::Result;

/// GPUs and NPUs work in TF32 or float16 by default.
constexpr double accelerator_snr_db = 40;

std::vector<std::string> find_faults(const fs::path& bundle, const Manifest& manifest) {
  std::vector<std::string> faults;
  for (const auto& [name, expected] : manifest.files) {
    if (std::error_code ignored; !is_regular_file(bundle / name, ignored)) {
      faults.push_back(name + " is missing");
    } else if (const Manifest::File found = measure_file(bundle / name); found != expected) {
      faults.push_back(
          found.bytes == expected.bytes
              ? name + " has changed"
              : fmt::format("{} has {} bytes, expected {}", name, found.bytes, expected.bytes));
    }
  }
  return faults;
}

/// Refuses a provider that was asked for by name and is not available.
std::vector<std::string> choose_providers(const std::vector<std::string>& wanted,
                                          std::map<std::string, std::string>& unavailable) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(loaded_provider(name).name);
  };
  for (const std::string& name : wanted) {
    if (name != "auto") add(name);
  }
  if (!wanted.empty() && std::ranges::count(wanted, "auto") == 0) return names;
  for (const std::string& name : installed_providers()) {
    try {
      add(name);
    } catch (const Error& error) {
      unavailable.emplace(name, error.what());
    }
  }
  return names;
}

/// An image goes through the model's recipe, so the decoder and the resize are checked too.
Tensors read_inputs(const fs::path& path, const ModelHeader& header) {
  if (path.extension() == ".npz") return read_npz(path);
  const ImageFeeder feeder(header, require_recipe(header, {}));
  const Tensor image = feeder.prepare(path);
  return feeder.make_batch({&image, 1});
}

double snr_of(const std::vector<std::string>& probabilities, const Tensors& expected,
              const Tensors& outputs) {
  double least = most_decibels;
  for (const auto& [name, wanted] : expected) {
    const OutputError error = measure_error({{name, wanted}}, outputs);
    const bool is_probability = std::ranges::count(probabilities, name) > 0;
    least = std::min(least, is_probability ? snr_of_probabilities(error) : error.snr_db);
  }
  return least;
}

/// A detector that sorts its own rows may give them in another order on another CPU, or give more.
double snr_of_sorted(const ModelHeader& header, const Tensors& inputs, const Tensors& expected,
                     const Tensors& outputs) {
  try {
    const Recipe recipe = require_recipe(header, {});
    const OutputReader reader(header, recipe);
    const std::vector<DetectorLayout> layouts = reader.detector_layouts(expected);
    if (layouts.empty() || !layouts.front().traits().is_sorted) return -most_decibels;
    return snr_of_objects(reader, expected, outputs,
                          geometry_of_input(inputs.begin()->second, recipe));
  } catch (const Error&) {
    return -most_decibels;
  }
}

class SelfTest {
 public:
  SelfTest(const fs::path& bundle, const SelfTestSettings& settings)
      : bundle_(bundle), settings_(settings), manifest_(read_manifest(bundle)) {}

  SelfTestReport run() {
    report_.files = manifest_.files.size();
    report_.faults = find_faults(bundle_, manifest_);
    if (!report_.faults.empty()) return std::move(report_);
    report_.samples = manifest_.samples.size();
    report_.onnxruntime = ort_version();
    report_.threads = settings_.threads > 0 ? settings_.threads : default_threads();
    const auto providers = choose_providers(settings_.providers, report_.unavailable);
    for (const std::string& model : manifest_.models) test_model(model, providers);
    std::ranges::stable_sort(report_.results, {}, [](const Result& result) {
      return std::tuple(!result.failure.empty(), result.p50_ms);
    });
    return std::move(report_);
  }

 private:
  void test_model(const std::string& model, const std::vector<std::string>& providers) {
    const ModelFile file(bundle_ / model);
    std::vector<Tensors> inputs;
    inputs.reserve(manifest_.samples.size());
    for (const Manifest::Sample& sample : manifest_.samples) {
      inputs.push_back(read_inputs(bundle_ / sample.input, file.header()));
    }
    const bool is_timed = settings_.budget && !inputs.empty();
    std::vector<std::function<void()>> rivals;
    std::vector<std::size_t> rows;
    for (const std::string& provider : providers) {
      Result& result = report_.results.emplace_back(Result{model, provider});
      try {
        const Options options{.provider = provider, .threads = report_.threads};
        const std::shared_ptr backend = open_backend(file, options);
        check_answers(*backend, inputs, result);
        if (!is_timed) continue;
        rivals.emplace_back([backend, &inputs] { backend->run(inputs.front()); });
        rows.push_back(report_.results.size() - 1);
      } catch (const Error& error) {
        result.failure = error.what();
      }
    }
    if (!is_timed) return;
    const std::vector<Latency> latencies = time_in_alternation(rivals, *settings_.budget);
    for (std::size_t i = 0; i < rows.size(); ++i)
      report_.results[rows[i]].p50_ms = latencies[i].p50;
  }

  void check_answers(const Backend& backend, const std::vector<Tensors>& inputs,
                     Result& result) const {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Tensors outputs = backend.run(inputs[i]);
      if (!manifest_.min_snr_db) continue;
      const Manifest::Sample& sample = manifest_.samples[i];
      const double least = std::min(
          *manifest_.min_snr_db, is_on_cpu(result.provider) ? most_decibels : accelerator_snr_db);
      const Tensors expected = read_npz(bundle_ / sample.outputs);
      double snr_db = snr_of(manifest_.probabilities, expected, outputs);
      if (snr_db < least) {
        snr_db = std::max(snr_db, snr_of_sorted(backend.header(), inputs[i], expected, outputs));
      }
      result.snr_db = std::min(snr_db, result.snr_db.value_or(snr_db));
      if (snr_db < least) {
        fail("its answer for {} is wrong: SNR is {:.1f} dB, expected {:g} or more", sample.input,
             snr_db, least);
      }
    }
  }

  const fs::path& bundle_;
  const SelfTestSettings& settings_;
  const Manifest manifest_;
  SelfTestReport report_;
};

}  // namespace

bool SelfTestReport::passed() const {
  const auto has_failed = [](const Result& result) { return !result.failure.empty(); };
  return faults.empty() && std::ranges::none_of(results, has_failed);
}

SelfTestReport self_test(const fs::path& bundle, const SelfTestSettings& settings) {
  return SelfTest(bundle, settings).run();
}

}  // namespace ferry
