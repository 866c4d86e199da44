#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ferry/recipe.h"
#include "ferry/tensor.h"

namespace ferry {

struct InspectOptions {
  /// Sizes of free axes for counting FLOPs, as in "image:1,3,224,224". Else a batch is 1, a picture
  /// is as its recipe makes it or 224 by 224, and any other axis is 128.
  std::vector<std::string> shapes;
  std::string provider = "auto";  ///< The one that the nodes are offered to.
  std::filesystem::path html;     ///< Where to write a page with the graph, if anywhere.
};

struct InspectReport {
  struct Value {
    std::string name;
    std::string type;  ///< As in "float32 [batch,3,224,224]".
  };

  /// A node of the main graph. Its figures include those of its subgraphs, each run once.
  struct Layer {
    std::string name;
    std::string op;
    std::vector<std::string> inputs;  ///< Without the weights.
    std::vector<Value> weights;
    std::vector<Value> outputs;
    std::uint64_t parameters = 0;  ///< Those that no earlier layer has used.
    std::optional<double> flops;   ///< Absent if its shapes or its operator are unknown.
    std::string provider;          ///< Empty if ONNX Runtime folds or fuses it beforehand.
  };

  struct Operator {
    std::string op;  ///< With its domain in front, unless that is ONNX's.
    std::size_t count = 0;
    std::uint64_t parameters = 0;
    double flops = 0;
  };

  /// Nodes of one operator that ferry's provider leaves to ONNX Runtime for one reason.
  struct Declined {
    std::string op;
    std::string reason;
    std::vector<std::string> nodes;  ///< By name, or else by that of the first output.
  };

  struct Warning {
    std::string kind;  ///< For programs; docs/inspect.md lists them.
    std::string problem;
    std::string cure;
  };

  std::string model;
  std::uint64_t bytes = 0;  ///< With any external data.
  std::int64_t ir_version = 0;
  std::map<std::string, std::int64_t> opsets;   ///< By domain; ONNX's own is "ai.onnx".
  std::map<std::string, std::string> metadata;  ///< Without the recipe.
  std::vector<Value> inputs;
  std::vector<Value> outputs;
  std::optional<Recipe> recipe;

  std::size_t nodes = 0;  ///< Those of subgraphs and of local functions' bodies too.
  std::uint64_t parameters = 0;
  double flops = 0;                     ///< A multiply-add is two.
  std::map<std::string, Shape> shapes;  ///< Of the inputs for which FLOPs are counted.
  std::vector<Operator> operators;      ///< The costliest first.
  std::vector<Layer> layers;            ///< Without Constant nodes.

  std::string onnxruntime;  ///< Its version.
  /// By provider, the operators that it takes and how many of each. Empty if none can load it.
  std::map<std::string, std::map<std::string, std::size_t>> providers;
  std::vector<Warning> warnings;
  std::vector<Declined> declined;  ///< Of the main graph, the largest group first.
};

/// Describes a model, even one that cannot be run. Needs ferry::tools.
InspectReport inspect(const std::filesystem::path& model, const InspectOptions& options = {});

}  // namespace ferry
