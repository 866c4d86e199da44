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
#include "ferry/verify.h"

namespace ferry {

struct SimplifyOptions {
  /// New shapes for inputs, as in "image:1,3,224,224". A word is a dynamic axis of that name, and
  /// -1 leaves an axis as it is.
  std::vector<std::string> shapes;
  int opset = 0;                     ///< The version to convert to; 0 keeps the model's.
  std::vector<std::string> outputs;  ///< The values to cut the graph at, in place of its outputs.
  std::vector<std::string> unused_outputs;  ///< Outputs to drop.

  /// Rules to leave out, by ferry's names or onnxsim's.
  std::vector<std::string> skip;
  bool fold_constants = true;
  /// Folding stores no larger result, unless it frees as many bytes.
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

  /// Those without a flag here have one of onnxsim's, which cli/simplify.cpp translates.
  auto fields() {
    namespace common = common_options;
    return std::tuple(
        Option(shapes, common::shapes),
        Option(opset, OptionInfo{"opset", "N", "Convert to this opset"}
                          .spelled("--opset,--target-opset")
                          .between(7, 99)),
        Option(outputs, common::outputs), Option(data, common::data),
        Option(samples, common::samples), Option(recipe, common::recipe),
        Option(threads, common::threads),
        Option(unused_outputs, OptionInfo{"unused_outputs", "", "Outputs to drop"}.without_flag()),
        Option(skip, OptionInfo{"skip", "", "Rules to leave out"}.without_flag()),
        Option(fold_constants, OptionInfo{"fold_constants", "", "Fold constants"}.without_flag()),
        Option(largest_folded_bytes,
               OptionInfo{"largest_folded_bytes", "", "Fold into no larger tensor"}.without_flag()),
        Option(optimize,
               OptionInfo{"optimize", "", "Apply the rules beyond folding"}.without_flag()),
        Option(infer_shapes, OptionInfo{"infer_shapes", "", "Infer shapes"}.without_flag()),
        Option(mutable_initializers,
               OptionInfo{"mutable_initializers", "", "Keep initializers that are inputs"}
                   .without_flag()),
        Option(external_data,
               OptionInfo{"external_data", "", "Put the weights in OUT.data"}.without_flag()),
        Option(sample_count,
               OptionInfo{"sample_count", "", "The least number of samples to check on"}
                   .without_flag()),
        Option(test_shapes,
               OptionInfo{"test_shapes", "", "Also check at these sizes"}.without_flag().as(
                   common::Form::shapes)));
  }
};

struct SimplifyReport {
  /// Nodes inside nested graphs count too.
  struct Summary {
    std::size_t nodes = 0;
    std::map<std::string, std::size_t> operators;
    std::uint64_t bytes = 0;  ///< With any external data.
    std::int64_t opset = 0;

    auto fields() const {
      return std::tie("nodes", nodes, "bytes", bytes, "opset", opset, "operators", operators);
    }
  };

  /// A rewrite that changed the answers, and so was not made.
  struct LeftOut {
    std::string rule;
    std::string node;  ///< Empty if the rule was left out everywhere.
    std::string reason;

    auto fields() const { return std::tie("rule", rule, "node", node, "reason", reason); }
  };

  Summary before;
  Summary after;
  std::map<std::string, std::size_t> rewrites;  ///< How often each rule was applied.
  std::vector<LeftOut> left_out;
  Comparison check;  ///< It agrees, or is unchecked: a result that differs is never written.
  std::vector<std::string> warnings;

  auto fields() const {
    return std::tie("before", before, "after", after, "rewrites", rewrites, "left_out", left_out,
                    "check", check, "warnings", warnings);
  }
};

/// Writes a model with fewer nodes and the same answers. On an Error, `output` is as it was.
/// Needs ferry::tools.
SimplifyReport simplify(const std::filesystem::path& input, const std::filesystem::path& output,
                        const SimplifyOptions& options = {});

}  // namespace ferry
