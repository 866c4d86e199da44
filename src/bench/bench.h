// Ranks the providers of this machine on one model.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "base/difference.h"
#include "bench/peaks.h"
#include "bench/timing.h"
#include "ferry/options.h"

namespace ferry {

struct BenchSettings {
  Options options;                     ///< Its provider and threads are not used.
  std::vector<std::string> providers;  ///< None, or "auto", is all that are available.
  std::vector<int> threads;            ///< None is one for each usable CPU.
  std::vector<int> batches;            ///< None is the model's own, or 1.
  std::vector<std::string> shapes;     ///< As `--shape` takes them.
  std::vector<std::string> data;       ///< Images, folders or arrays. None is generated inputs.
  /// Gives the first sample of `data`, unless that is an image. ferry::tools has the reader that
  /// every other command uses; without it, arrays must be one .npy or .npz file.
  std::function<std::optional<Tensors>(const ModelHeader&)> read_sample;
  TimeBudget budget;
  bool profile = false;
};

/// Of a new process that loads the model and runs it.
struct Footprint {
  double load_ms = 0;  ///< ONNX Runtime's own loading included.
  double first_run_ms = 0;
  std::size_t peak_memory_bytes = 0;
  std::optional<double> instructions_per_cycle;  ///< Where the kernel allows perf events.
};

/// One provider at one thread count and batch size.
struct Candidate {
  std::string provider;
  std::string onnxruntime;  ///< The version of the ORT that has this provider.
  std::vector<std::string> cpu_nodes;
  int threads = 0;
  int batch = 0;
  int rank = 0;  ///< By p50, among those of the same threads and batch, from 1.
  std::map<std::string, Shape> inputs;
  Footprint footprint;
  Latency latency;
  double throughput = 0;          ///< Samples per second.
  std::optional<double> speedup;  ///< At p50, over the cpu provider.
  OutputError error;              ///< Against the cpu provider with its optimizer off.
  std::vector<LayerTime> layers;
  Peaks peaks;  ///< The roofline for its layers.
};

/// For one image, on one thread.
struct ImageTimes {
  Latency decode;
  Latency preprocess;
};

struct BenchReport {
  std::string model;
  std::string onnxruntime;  ///< Its version.
  int cpus = 0;
  bool exact_int8_mode = false;       ///< The model is quantized, and ORT needs that mode here.
  std::vector<Candidate> candidates;  ///< By threads and batch as they were given, then by rank.
  std::map<std::string, std::string> unavailable;  ///< Providers, with the reason.
  std::optional<ImageTimes> images;
};

/// Each footprint is a Question, so call it before any model is loaded or thread started.
BenchReport bench(const std::filesystem::path& model, const BenchSettings& settings,
                  const std::function<void(std::size_t done, std::size_t total)>& on_progress);

}  // namespace ferry
