// Finds attention, normalization and GELU, and writes each as one operator.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compare/reference.h"
#include "ferry/optimize.h"
#include "passes/fuse/context.h"
#include "passes/simplify/rule_list.h"

namespace ferry::passes {

struct FuseOptions {
  std::string target = "cpu";
  std::vector<std::string> skip;
  verification::SampleSettings samples;  ///< What the result is checked on.
  int threads = 0;
};

struct Fused {
  ir::Module module;
  std::map<std::string, std::size_t> counts;  ///< By fusion. If it is empty, nothing has changed.
  std::size_t attention_blocks = 0;
  std::vector<OptimizeReport::LeftAlone> left_alone;
  Comparison check;
};

/// Refuses a target or a fusion that there is not.
void check_options(const FuseOptions& options);

class Fuser {
 public:
  /// `name` stands for the model in messages.
  Fuser(const ir::Module& simplified, FuseOptions options, std::string name);

  /// A fusion that changes the answers is left out, and so are those in `also_skipped`.
  Fused fuse(const std::vector<std::string>& also_skipped = {});

  /// The simplified model's answers.
  const verification::Reference& reference();

 private:
  ir::Module simplified_;
  FuseOptions options_;
  std::string name_;
  ir::Module prepared_;
  fusion::Context context_;
  std::optional<verification::Reference> reference_;
};

/// "12 of 12 attention, 24 residual_layer_norm"
std::string describe_fusions(const std::map<std::string, std::size_t>& counts,
                             std::size_t attention_blocks);

}  // namespace ferry::passes
