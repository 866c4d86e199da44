#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ferry/fields.h"
#include "ferry/recipe.h"
#include "ferry/tensor.h"

namespace ferry {

struct InspectOptions {
  /// Sizes of dynamic axes for counting FLOPs, as in "image:1,3,224,224". Else a batch is 1, an
  /// image is as its recipe makes it or 224 by 224, and any other axis is 128.
  std::vector<std::string> shapes;
  std::string provider = "auto";  ///< The one that the nodes are offered to.
  std::filesystem::path html;     ///< Where to write a page with the graph, if anywhere.

  auto fields() {
    namespace common = common_options;
    return std::tuple(
        Option(shapes,
               common::shapes.with_help("Sizes of an input's dynamic axes, for counting FLOPs")),
        Option(provider, common::provider.with_help("The provider to offer the nodes to")),
        Option(html, {"html", "FILE", "Also write a page with the graph and each layer's cost"}));
  }
};

struct InspectReport {
  struct Value {
    std::string name;
    std::string type;  ///< As in "float32 [batch,3,224,224]".

    auto fields() const { return std::tie("name", name, "type", type); }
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

    auto fields() const {
      return std::tie("name", name, "op", op, "inputs", inputs, "weights", weights, "outputs",
                      outputs, "parameters", parameters, "flops", flops, "provider?", provider);
    }
  };

  struct Operator {
    std::string op;  ///< With its domain in front, unless that is ONNX's.
    std::size_t count = 0;
    std::uint64_t parameters = 0;
    double flops = 0;

    auto fields() const {
      return std::tie("op", op, "count", count, "parameters", parameters, "flops", flops);
    }
  };

  /// Nodes of one operator that ferry's provider leaves to ONNX Runtime for one reason.
  struct Declined {
    std::string op;
    std::string reason;
    std::vector<std::string> nodes;  ///< By name, or else by that of the first output.

    auto fields() const { return std::tie("op", op, "reason", reason, "nodes", nodes); }
  };

  struct Warning {
    std::string kind;  ///< For programs; docs/inspect.md lists them.
    std::string problem;
    std::string cure;

    auto fields() const { return std::tie("kind", kind, "problem", problem, "cure", cure); }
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

  auto fields() const {
    return std::tie("model", model, "bytes", bytes, "ir_version", ir_version, "opsets", opsets,
                    "metadata", metadata, "inputs", inputs, "outputs", outputs, "recipe", recipe,
                    "nodes", nodes, "parameters", parameters, "flops", flops, "shapes", shapes,
                    "operators", operators, "onnxruntime", onnxruntime, "providers", providers,
                    "declined", declined, "warnings", warnings, "layers", layers);
  }
};

/// Describes a model, even one that cannot be run. Needs ferry::tools.
InspectReport inspect(const std::filesystem::path& model, const InspectOptions& options = {});

}  // namespace ferry
