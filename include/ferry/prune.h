#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "ferry/accuracy.h"
#include "ferry/fields.h"
#include "ferry/timing.h"

namespace ferry {

struct PruneOptions {
  double speedup = 0;  ///< How many times as fast the result must be. It must be set, above 1.
  /// "time" is measured on this machine. "flops" counts arithmetic instead, which is for another
  /// machine, and gives the same result each time.
  std::string measure = "time";
  /// How many speed-ups to measure accuracy at. Each is refitted, and the last is the result.
  int curve_points = 3;

  AccuracyOptions accuracy;         ///< The data, and the budget.
  std::vector<std::string> shapes;  ///< New shapes for inputs, as in SimplifyOptions.
  bool force = false;               ///< Writes a result that is too slow or past the budget.

  std::string provider = "auto";  ///< The result is judged and timed on it.
  int threads = 0;

  auto fields() {
    namespace common = common_options;
    return std::tuple_cat(
        std::tuple(Option(speedup, OptionInfo{"speedup", "X",
                                              "How many times as fast it must be, such as 1.2"}
                                       .required()),
                   Option(measure, {"measure", "WHAT",
                                    "What X is of, on this machine or for another", "time|flops"}),
                   Option(curve_points, {"curve_points", "N",
                                         "Measure the trade at this many speed-ups, up to X"})),
        accuracy.fields(),
        std::tuple(Option(shapes, common::shapes), Option(force, common::force),
                   Option(provider, common::provider), Option(threads, common::threads)));
  }
};

struct PruneReport {
  struct Layer {
    std::string name;  ///< Its node's, or else its output's.
    std::size_t channels_before = 0;
    std::size_t channels_after = 0;
    std::string obstacle;  ///< Why it cannot be pruned; empty if it can.

    auto fields() const {
      return std::tie("name", name, "channels_before", channels_before, "channels_after",
                      channels_after, "obstacle?", obstacle);
    }
  };

  /// A model that was pruned, refitted and judged.
  struct Point {
    double speedup = 1;
    double flops_left = 1;  ///< As a share of the original's.
    std::uint64_t parameters = 0;
    Accuracy accuracy;

    auto fields() const {
      return std::tie("speedup", speedup, "flops_left", flops_left, "parameters", parameters,
                      "accuracy", accuracy);
    }
  };

  std::string measure;
  double speedup_wanted = 0;
  double speedup = 0;  ///< By that measure.
  std::size_t calibration_samples = 0;

  std::vector<Layer> layers;  ///< All of them, in the order in which they run.
  std::uint64_t parameters_before = 0;
  std::uint64_t parameters_after = 0;
  std::uint64_t bytes_before = 0;
  std::uint64_t bytes_after = 0;

  Accuracy accuracy;
  Timing timing;
  std::vector<Point> curve;  ///< From the lightest cut to the result.

  std::vector<std::string> objections;  ///< Without `force`, any of these declines the result.
  bool is_written = false;
  std::vector<std::string> warnings;

  auto fields() const {
    return std::tie("written", is_written, "objections", objections, "measure", measure,
                    "speedup_wanted", speedup_wanted, "speedup", speedup, "calibration_samples",
                    calibration_samples, "layers", layers, "parameters_before", parameters_before,
                    "parameters_after", parameters_after, "bytes_before", bytes_before,
                    "bytes_after", bytes_after, "accuracy", accuracy, "timing", timing, "curve",
                    curve, "warnings", warnings);
  }
};

/// Writes a model with fewer channels, unless it is past the budget: see `is_written`. It throws if
/// there is nothing to prune or, without `force`, if the speed-up is out of reach. If it declines
/// or throws, `output` is as it was. Needs ferry::tools.
[[nodiscard]] PruneReport prune(const std::filesystem::path& input,
                                const std::filesystem::path& output, const PruneOptions& options);

}  // namespace ferry
