// How a model is loaded, and what it then says of itself.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ferry/recipe.h"
#include "ferry/tensor.h"

namespace ferry {

/// One of a model's inputs or outputs, as its file declares it.
struct TensorInfo {
  std::string name;
  ElementType type = ElementType::float32;
  std::optional<Shape> shape;  ///< -1 is a dynamic axis. Absent if even the rank is unknown.
  std::vector<std::string> axis_names;  ///< One for each axis: "batch", or empty.
};

/// How a model is loaded and run.
struct Options {
  enum class Optimization { none, basic, extended, all };
  enum class LogLevel { verbose, info, warning, error, fatal };

  /// "ferry" for ferry's CPU kernels, "cpu" for ONNX Runtime's, "cuda", "tensorrt" or another of
  /// docs/providers.md, a plugin library's path, or "auto" for the best that works.
  std::string provider = "auto";
  std::map<std::string, std::string> provider_options;
  std::string device;   ///< Of the provider's: a number, or "cpu", "gpu" or "npu". Else its first.
  bool strict = false;  ///< Refuse to leave nodes to the cpu provider, shape arithmetic aside.

  /// For providers that compile a model for a range of sizes, as TensorRT does.
  int largest_batch = 0;                        ///< 0 means 8.
  std::map<std::string, Shape> largest_shapes;  ///< Of inputs with other dynamic axes, by name.

  int threads = 0;           ///< Within a layer. 0 is one for each CPU that the process may use.
  int inter_op_threads = 1;  ///< More than 1 runs independent branches side by side.
  Optimization optimization = Optimization::all;
  LogLevel log_level = LogLevel::fatal;  ///< ONNX Runtime's own log. Errors are thrown anyway.

  /// Where a trace of every run goes, in Chrome's format, when the model is destroyed.
  std::filesystem::path profile;

  std::optional<Recipe> recipe;     ///< In place of the model's own.
  std::vector<std::string> labels;  ///< In place of the recipe's.
  Meaning meaning;                  ///< Likewise.
};

/// Why a model runs where it does, and what part of it does not.
struct Placement {
  std::string reason;                  ///< For the choice of provider.
  std::vector<std::string> cpu_nodes;  ///< Left to the cpu provider, shape arithmetic aside.
};

}  // namespace ferry
