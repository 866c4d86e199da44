#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ferry/accuracy.h"
#include "ferry/fields.h"
#include "ferry/timing.h"

namespace ferry {

struct QuantizeOptions {
  /// "static" fixes the ranges of activations from data, and "dynamic" finds them in each run.
  /// "auto" is dynamic where matrix products do most of the work.
  std::string mode = "auto";
  /// How static ranges are chosen: "least-error", "min-max", "percentile" or "entropy".
  std::string ranges = "least-error";
  double percentile = 99.999;  ///< The share of values that "percentile" keeps in range.
  /// "compensated" offsets each weight's error with the weights after it; or "nearest".
  std::string rounding = "compensated";
  /// Weights have 8 bits, with neighbours bounded so that no CPU saturates unless the target is
  /// "aarch64", "tensorrt", "qnn" or "ncnn". This keeps them to 7 bits, for every target.
  bool reduce_range = false;
  std::vector<std::string> keep_float;  ///< Layers to leave alone, by node or output name.

  /// Another machine: "x86_64", "aarch64", "openvino", "tensorrt", "qnn" or "ncnn". Empty is this
  /// one.
  std::string target;
  AccuracyOptions accuracy;         ///< The data, and the budget.
  std::vector<std::string> shapes;  ///< New shapes for inputs, as in SimplifyOptions.
  bool force = false;               ///< Writes a result that is slower or past the budget.

  std::string provider = "auto";  ///< The result is made for it, and judged and timed on it.
  int threads = 0;

  auto fields() {
    namespace common = common_options;
    return std::tuple_cat(
        std::tuple(
            Option(mode, OptionInfo{"mode", "", "When ranges are found", "auto|static|dynamic"}
                             .without_flag()),
            Option(target, {"target", "NAME", "Another machine (this one)",
                            "x86_64|aarch64|openvino|tensorrt|qnn|ncnn"}),
            Option(ranges, {"ranges", "RULE", "How ranges are chosen",
                            "least-error|min-max|percentile|entropy"}),
            Option(percentile, {"percentile", "P", "For --ranges percentile"}),
            Option(rounding,
                   {"rounding", "RULE", "How weights are rounded", "compensated|nearest"}),
            Option(reduce_range, {"reduce_range", "",
                                  "7-bit weights, so that x86 can also run a file for aarch64, "
                                  "tensorrt or ncnn"}),
            Option(keep_float, {"keep_float", "A,B", "Layers to leave in float"})),
        accuracy.fields(),
        std::tuple(Option(shapes, common::shapes), Option(force, common::force),
                   Option(provider, common::provider), Option(threads, common::threads)));
  }
};

struct QuantizeReport {
  struct FloatLayer {
    std::string layer;  ///< Its node's name, or else its output's.
    std::string reason;

    auto fields() const { return std::tie("layer", layer, "reason", reason); }
  };

  /// On x86 without VNNI, stock ONNX Runtime adds pairs of products in 16 bits, which can overflow.
  struct Saturation {
    std::size_t possible = 0;  ///< Layers whose weights allow it.
    std::size_t seen = 0;      ///< Those in which it happens on the samples that were tried.

    auto fields() const { return std::tie("possible", possible, "seen", seen); }
  };

  std::string mode;  ///< Never "auto".
  std::string target;
  std::string ranges;  ///< Empty in dynamic mode.
  std::string rounding;
  int weight_bits = 8;
  std::size_t calibration_samples = 0;

  std::size_t int8_layers = 0;
  std::vector<FloatLayer> float_layers;
  std::vector<std::string> mixed_tensors;  ///< They stay float, since their parts differ in scale.
  std::uint64_t bytes_before = 0;
  std::uint64_t bytes_after = 0;

  Accuracy accuracy;
  Saturation saturation;
  std::optional<Timing> timing;

  std::vector<std::string> objections;  ///< Without `force`, any of these declines the result.
  bool is_written = false;
  std::vector<std::string> warnings;

  auto fields() const {
    return std::tie("written", is_written, "objections", objections, "mode", mode, "target?",
                    target, "ranges?", ranges, "rounding", rounding, "weight_bits", weight_bits,
                    "calibration_samples", calibration_samples, "int8_layers", int8_layers,
                    "float_layers", float_layers, "mixed_tensors", mixed_tensors, "bytes_before",
                    bytes_before, "bytes_after", bytes_after, "accuracy", accuracy, "saturation",
                    saturation, "timing", timing, "warnings", warnings);
  }
};

/// Writes an int8 model, unless it is slower or past the budget: see `is_written`. If it declines
/// or throws, `output` is as it was. Needs ferry::tools.
[[nodiscard]] QuantizeReport quantize(const std::filesystem::path& input,
                                      const std::filesystem::path& output,
                                      const QuantizeOptions& options = {});

}  // namespace ferry
