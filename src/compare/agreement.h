// The one rule for whether an answer agrees with a model's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compare/output_traits.h"
#include "compare/runner.h"
#include "compare/tolerance.h"
#include "ir/graph.h"

namespace ferry::verification {

class Agreement {
 public:
  /// `model` should be seeded. It is run, on `engine`, only to explain a difference.
  Agreement(ir::Module model, Engine engine);

  const ir::Module& model() const { return model_; }
  const std::vector<OutputTraits>& outputs() const { return outputs_; }

  /// compare_tensors, but a probability near 0 is held to an absolute error.
  static Difference measure(const OutputTraits& output, const Tensor& expected,
                            const Tensor& actual, double min_snr_db);

  /// Whether rounding alone can explain a difference that is past the tolerance. Some outputs are
  /// mostly rounding error, as after catastrophic cancellation, and no correct rewrite keeps them.
  /// The model tells which, by how far it moves when its inputs barely do. After a decision such as
  /// ArgMax, a rare tie may also go the other way.
  bool is_rounding(const OutputTraits& output, const Tensors& inputs,
                   const Difference& difference) const;

 private:
  ir::Module model_;
  Engine engine_;
  std::vector<OutputTraits> outputs_;
  mutable Runner run_plain_, run_nudged_;  // Opened on the first difference.
};

}  // namespace ferry::verification
