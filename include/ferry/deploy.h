#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ferry/accuracy.h"
#include "ferry/tensor.h"

namespace ferry {

struct DeployOptions {
  // For a PyTorch source, as `ferry export` takes them.
  std::string checkpoint;
  std::string weights;
  std::string transform;
  int depth = 0;

  int opset = 0;                    ///< 0 keeps the model's, or takes the exporter's default.
  std::vector<std::string> shapes;  ///< Inputs' shapes, as in "image:1,3,224,224".
  /// The data and the budget. A recipe or class names given here go into the model.
  AccuracyOptions accuracy;

  /// Another machine: "aarch64", "x86_64", "ncnn", "tensorrt" or "openvino". Empty is this one.
  std::string target;
  std::filesystem::path runtime;  ///< For aarch64 and x86_64: see BundleOptions.

  double speedup = 0;  ///< If it is set, a form that is pruned to be so much faster is tried too.

  /// Those that may be kept, of "fp32", "fp16", "bf16" and "int8"; or all.
  std::vector<std::string> precisions;
  /// Keeps one of them even if all are past the budget, or the model cannot be checked.
  bool force = false;
  std::vector<std::string> providers;  ///< To time on, beside "cpu". None is those that suit.
  int threads = 0;
  double seconds = 2;  ///< For which each candidate is timed.

  std::function<void(const std::string& doing)> on_step;  ///< Called as each step begins.

  /// Puts some of the data in the folder: thumbnails in the report, and a bundle's self-test
  /// inputs.
  bool include_samples = false;
};

struct DeployReport {
  struct Step {
    enum class Outcome { passed, unchecked, declined, skipped, failed };

    std::string name;
    Outcome outcome = Outcome::passed;
    std::string result;  ///< What it made, or why it made nothing.
    std::string check;   ///< How that compared with what went in.
    double seconds = 0;
  };

  /// One form of the model on one provider.
  struct Candidate {
    std::string precision;
    std::string provider;
    std::uint64_t bytes = 0;
    double median_ms = 0;
    double p90_ms = 0;
    double speedup = 1;                ///< Over the first candidate.
    std::optional<Accuracy> accuracy;  ///< Absent if the model's answers are random.
    bool is_within_budget = false;
    bool is_kept = false;
    bool is_fused = false;
    bool is_pruned = false;
    std::map<std::string, std::string> provider_options;

    double spread_ms() const { return p90_ms - median_ms; }
  };

  struct Layer {
    std::string name;
    std::string op;
    std::string kernel;  ///< ferry's, or else the name of the provider that ran it.
    double milliseconds = 0;
    double share = 0;  ///< Of the time of all layers.
  };

  std::string source;
  std::string folder;
  std::string target;
  std::vector<Step> steps;

  std::string precision;  ///< Of the model that was kept.
  std::string provider;   ///< The one to run it on; "auto" for another machine.
  std::map<std::string, std::string> provider_options;  ///< To give it: bf16 is one of these.
  std::string reason;                                   ///< Why that one was kept.
  std::uint64_t source_bytes = 0;
  std::uint64_t bytes = 0;

  /// The first is the simplified model on ONNX Runtime's own kernels. There are none if the model
  /// cannot be run here.
  std::vector<Candidate> candidates;
  std::vector<Layer> slowest_layers;
  std::map<std::string, Shape> timed_shapes;
  int threads = 0;
  std::string instruction_set;
  std::string onnxruntime;  ///< Its version.

  double max_drop = 0;
  std::vector<std::string> files;  ///< Those at the top of the folder.
  std::vector<std::string> warnings;
};

/// Exports `source` unless it is an ONNX file, simplifies, fuses and quantizes it, and writes the
/// fastest form that is within the budget to `folder`, with an example and a report. On an Error
/// the folder is as it was. Files in it that deploy did not write are never touched. Needs
/// ferry::tools.
DeployReport deploy(const std::string& source, const std::filesystem::path& folder,
                    const DeployOptions& options = {});

}  // namespace ferry
