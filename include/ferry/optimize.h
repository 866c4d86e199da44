#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ferry/accuracy.h"
#include "ferry/fields.h"
#include "ferry/timing.h"
#include "ferry/verify.h"

namespace ferry {

struct OptimizeOptions {
  std::string target = "cpu";  ///< "cpu", "cuda" or "tensorrt": where the fusions are to help.
  /// Fusions to leave out, of "attention", "layer_norm", "residual_layer_norm",
  /// "embedding_layer_norm", "gelu" and "bias_gelu".
  std::vector<std::string> skip;
  /// "basic", "extended" or "all" writes the graph that ONNX Runtime's optimizer then makes.
  std::string level;

  bool fp16 = false;
  std::vector<std::string> keep_float;  ///< For `fp16`: names of nodes, values or operators.

  AccuracyOptions accuracy;         ///< The data for every check, and the budget for `fp16`.
  std::vector<std::string> shapes;  ///< New shapes for inputs, as in SimplifyOptions.
  bool force = false;               ///< Writes a result that is slower or past the budget.

  std::string provider = "auto";  ///< The result is timed on it, or with `fp16` judged.
  int threads = 0;

  auto fields() {
    namespace common = common_options;
    return std::tuple_cat(
        std::tuple(Option(target, {"target", "NAME", "What will run it", "cpu|cuda|tensorrt"}),
                   Option(skip, {"skip", "A,B", "Fusions to leave out, such as attention"}),
                   Option(level, {"level", "LEVEL",
                                  "Also apply ONNX Runtime's optimizer, for a faster start",
                                  "basic|extended|all"}),
                   Option(fp16, {"fp16", "", "Convert weights and activations to float16"}),
                   Option(keep_float, {"keep_float", "A,B",
                                       "With --fp16: nodes or operators to leave in float32"})),
        accuracy.fields(),
        std::tuple(Option(shapes, common::shapes), Option(force, common::force),
                   Option(provider, common::provider), Option(threads, common::threads)));
  }
};

struct OptimizeReport {
  /// A part of the model that a fusion is meant for, and that was not fused.
  struct LeftAlone {
    std::string fusion;
    std::string node;  ///< Empty if the fusion was left out everywhere.
    std::string reason;

    auto fields() const { return std::tie("fusion", fusion, "node", node, "reason", reason); }
  };

  struct FloatNode {
    std::string node;  ///< Its name, or else its output's.
    std::string reason;

    auto fields() const { return std::tie("node", node, "reason", reason); }
  };

  struct Half {
    std::size_t half_nodes = 0;
    std::vector<FloatNode> float_nodes;
    Accuracy accuracy;

    auto fields() const {
      return std::tie("half_nodes", half_nodes, "float_nodes", float_nodes, "accuracy", accuracy);
    }
  };

  std::string target;
  std::string level;
  std::size_t attention_blocks = 0;          ///< Those found, whether fused or not.
  std::map<std::string, std::size_t> fused;  ///< How often each fusion was made.
  std::vector<LeftAlone> left_alone;
  std::string nothing_to_fuse;  ///< If that is so, what the model has instead.

  std::size_t nodes_before = 0;
  std::size_t nodes_after = 0;
  std::uint64_t bytes_before = 0;
  std::uint64_t bytes_after = 0;

  Comparison check;  ///< In float32. It agrees, or is unchecked.
  std::optional<Half> fp16;
  std::optional<Timing> timing;  ///< Only for the target "cpu", and never with `fp16`.

  std::vector<std::string> objections;  ///< Without `force`, any of these declines the result.
  bool is_written = false;
  std::vector<std::string> warnings;

  auto fields() const {
    return std::tie("written", is_written, "objections", objections, "target", target, "level?",
                    level, "attention_blocks", attention_blocks, "fused", fused, "left_alone",
                    left_alone, "nothing_to_fuse?", nothing_to_fuse, "nodes_before", nodes_before,
                    "nodes_after", nodes_after, "bytes_before", bytes_before, "bytes_after",
                    bytes_after, "check", check, "fp16", fp16, "timing", timing, "warnings",
                    warnings);
  }
};

/// Simplifies a model, and fuses its attention, layer normalizations and GELUs into ONNX Runtime's
/// operators. It writes the result unless that is slower or past the budget: see `is_written`. If
/// it declines or throws, `output` is as it was. Needs ferry::tools.
[[nodiscard]] OptimizeReport optimize(const std::filesystem::path& input,
                                      const std::filesystem::path& output,
                                      const OptimizeOptions& options = {});

}  // namespace ferry
