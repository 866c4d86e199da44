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
#include "ferry/verify.h"

namespace ferry {

struct SimplifyOptions {
  /// New shapes for inputs, as in "image:1,3,224,224". A word is a free axis of that name, and -1
  /// leaves an axis as it is.
  std::vector<std::string> shapes;
  int opset = 0;                     ///< The version to convert to; 0 keeps the model's.
  std::vector<std::string> outputs;  ///< The values to cut the graph at, in place of its outputs.
  std::vector<std::string> unused_outputs;  ///< Outputs to drop.

  /// Rules to leave out, by ferry's names or onnxsim's.
  std::vector<std::string> skip;
  bool fold_constants = true;
  /// Folding stores no larger result, unless that takes the place of as much.
  std::size_t largest_folded_bytes = SIZE_MAX;
  bool optimize = true;  ///< False leaves out every rule but constant folding.
  bool infer_shapes = true;
  bool mutable_initializers = false;  ///< An initializer that is also an input stays one.
  bool external_data = false;         ///< Puts the weights in OUTPUT.data, however small they are.

  // What the result is checked on, besides generated inputs. See VerifyOptions.
  std::vector<std::string> data;
  std::vector<Tensors> samples;
  std::vector<std::string> test_shapes;
  std::optional<Recipe> recipe;
  int sample_count = 0;  ///< The least number of samples to generate.
  int threads = 0;
};

struct SimplifyReport {
  /// Nodes inside nested graphs count too.
  struct Summary {
    std::size_t nodes = 0;
    std::map<std::string, std::size_t> operators;
    std::uint64_t bytes = 0;  ///< With any external data.
    std::int64_t opset = 0;
  };

  /// A rewrite that changed the answers, and so was not made.
  struct LeftOut {
    std::string rule;
    std::string node;  ///< Empty if the rule was left out everywhere.
    std::string reason;
  };

  Summary before;
  Summary after;
  std::map<std::string, std::size_t> rewrites;  ///< How often each rule was applied.
  std::vector<LeftOut> left_out;
  Comparison check;  ///< It agrees, or is unchecked: a result that differs is never written.
  std::vector<std::string> warnings;
};

/// Writes a model with fewer nodes and the same answers. On an Error, `output` is as it was.
/// Needs ferry::tools.
SimplifyReport simplify(const std::filesystem::path& input, const std::filesystem::path& output,
                        const SimplifyOptions& options = {});

}  // namespace ferry
