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
#include "ferry/fields.h"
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

  /// Another machine: "aarch64", "armv7", "x86_64", "windows", "rk3588", "ncnn", "tensorrt" or
  /// "openvino".
  std::string target;
  std::filesystem::path runtime;  ///< For a bundle: see BundleOptions.

  double speedup = 0;  ///< If set, also try a model pruned to this speed-up.

  /// Those that may be kept, of "fp32", "fp16", "bf16" and "int8"; or all.
  std::vector<std::string> precisions;
  /// Keeps one of them even if all are past the budget, or the model cannot be checked.
  bool force = false;
  std::vector<std::string> providers;  ///< To time on, beside "cpu". Empty picks the defaults.
  int threads = 0;
  double seconds = 2;  ///< For which each candidate is timed.

  std::function<void(const std::string& doing)> on_step;  ///< Called as each step begins.

  /// Puts some of the data in the folder: thumbnails in the report, and a bundle's self-test
  /// inputs.
  bool include_samples = false;

  bool standalone = false;  ///< For a bundle: see BundleOptions.
  int batch = 0;  ///< The rows to time at. 0 is one sample of the data, or the model's usual shape.

  auto fields() {
    namespace common = common_options;
    return std::tuple_cat(
        accuracy.fields(),
        std::tuple(
            Option(checkpoint, common::checkpoint), Option(weights, common::weights),
            Option(transform, common::transform), Option(depth, common::depth),
            Option(opset,
                   OptionInfo{"opset", "N", "The ONNX opset; int8 may raise it"}.between(11, 99)),
            Option(shapes, common::shapes),
            Option(target, {"target", "NAME", "Another machine (this one)",
                            "aarch64|armv7|x86_64|windows|rk3588|ncnn|tensorrt|openvino"}),
            Option(runtime, {"runtime", "ZIP|DIR",
                             "For a bundle: the runtime's folder or .zip, as for `ferry bundle`"}),
            Option(standalone, {"standalone", "", "For a bundle: leave out ONNX Runtime"}),
            Option(precisions, OptionInfo{"precisions", "NAME,...", "Those that may be kept (all)",
                                          "fp32|fp16|bf16|int8"}
                                   .spelled("--precision")),
            Option(speedup, {"speedup", "X", "Also try the model pruned to be X times as fast"}),
            Option(force, common::force.with_help(
                              "Keep a model even if it is unchecked, or all are past the budget")),
            Option(include_samples, {"include_samples", "",
                                     "Put some of --data in the folder: thumbnails in the report, "
                                     "a bundle's self-test inputs"}),
            Option(
                providers,
                common::providers.with_help(
                    "The providers to time, beside cpu (ferry, and those of this machine's GPU)")),
            Option(threads, common::threads),
            Option(batch,
                   OptionInfo{"batch", "N", "The batch size to time at (1)"}.between(1, 4096)),
            Option(seconds, {"seconds", "S", "How long each candidate is timed"})));
  }
};

struct DeployReport {
  struct Step {
    enum class Outcome { passed, unchecked, declined, skipped, failed };

    std::string name;
    Outcome outcome = Outcome::passed;
    std::string result;  ///< What it made, or why it made nothing.
    std::string check;   ///< How that compared with what went in.
    double seconds = 0;

    auto fields() const {
      return std::tie("name", name, "outcome", outcome, "result", result, "check", check, "seconds",
                      seconds);
    }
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

    auto fields() const {
      return std::tie("precision", precision, "provider", provider, "provider_options",
                      provider_options, "fused", is_fused, "pruned", is_pruned, "bytes", bytes,
                      "median_ms", median_ms, "p90_ms", p90_ms, "speedup", speedup, "within_budget",
                      is_within_budget, "kept", is_kept, "accuracy", accuracy);
    }
  };

  struct Layer {
    std::string name;
    std::string op;
    std::string kernel;  ///< ferry's, or else the name of the provider that ran it.
    double milliseconds = 0;
    double share = 0;  ///< Of the time of all layers.

    auto fields() const {
      return std::tie("name", name, "op", op, "kernel", kernel, "milliseconds", milliseconds,
                      "share", share);
    }
  };

  static constexpr int version = 1;  ///< Of report.json's format.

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

  auto fields() const {
    return std::tie("version", version, "source", source, "folder", folder, "target?", target,
                    "precision", precision, "provider", provider, "provider_options",
                    provider_options, "reason", reason, "source_bytes", source_bytes, "bytes",
                    bytes, "max_drop", max_drop, "steps", steps, "candidates", candidates,
                    "slowest_layers", slowest_layers, "timed_shapes", timed_shapes, "threads",
                    threads, "instruction_set", instruction_set, "onnxruntime", onnxruntime,
                    "files", files, "warnings", warnings);
  }
};

/// Exports `source` unless it is an ONNX file, simplifies, fuses and quantizes it, and writes the
/// fastest form that is within the budget to `folder`, with an example and a report. On an Error
/// the folder is as it was. Files in it that deploy did not write are never touched. Needs
/// ferry::tools.
DeployReport deploy(const std::string& source, const std::filesystem::path& folder,
                    const DeployOptions& options = {});

}  // namespace ferry
