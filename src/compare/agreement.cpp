#include "compare/agreement.h"

#include <array>
#include <cmath>
#include <random>

#include "analysis/shapes.h"
#include "base/difference.h"
#include "base/elements.h"
#include "base/error.h"
#include "data/convert.h"
#include "ir/rewriter.h"
#include "ir/tensors.h"

namespace ferry::verification {
namespace {

/// The inputs with each float32 and float64 moved by an ulp or two.
Tensors nudged(Tensors inputs) {
  std::mt19937 random(1);
  for (auto& [name, tensor] : inputs) {
    const bool is_double = tensor.type() == ElementType::float64;
    if (!is_double && tensor.type() != ElementType::float32) continue;
    const double step = std::ldexp(1, is_double ? -52 : -23);
    std::vector<double> numbers = to_doubles(tensor);
    for (double& number : numbers) {
      // Whole numbers are sizes, masks or ids, and moving those is no rounding.
      if (number != std::floor(number)) number *= random() % 2 == 0 ? 1 + step : 1 - step;
    }
    tensor = from_doubles(tensor.type(), tensor.shape(), numbers);
  }
  return inputs;
}

/// ONNX Runtime approximates these functions to a fixed absolute error, which is all that is left
/// where they saturate. The copy has them off by that much.
ir::Module nudged(const ir::Module& model) {
  ir::Module copy = model.clone();
  ir::Rewriter rewriter(copy);
  for (ir::Node* node : copy.graph().all_nodes()) {
    if (!node->is("Sigmoid") && !node->is("Tanh") && !node->is("Erf")) continue;
    if (node->is_erased() || node->input(0)->type() != ElementType::float32) continue;
    // Near 0, the other two are precise.
    const bool adds = node->is("Sigmoid");
    const double step = std::ldexp(1, -23);
    const Tensor change =
        from_doubles(ElementType::float32, {}, std::array{adds ? step : 1 - step});
    ir::Value* plain = rewriter.add(*node, node->op(), {node->input(0)});
    rewriter.replace_with(*node, adds ? "Add" : "Mul", {plain, rewriter.constant(*node, change)});
  }
  return copy;
}

}  // namespace

Agreement::Agreement(ir::Module model, Engine engine)
    : model_(std::move(model)), engine_(std::move(engine)) {
  analysis::infer_shapes(model_);
  outputs_ = traits_of(model_);
}

Difference Agreement::measure(const OutputTraits& output, const Tensor& expected,
                              const Tensor& actual, double min_snr_db) {
  Difference difference = compare_tensors(expected, actual, min_snr_db);
  if (difference.excess.empty() || !output.is_probability) return difference;
  const double snr_db = snr_of_probabilities({-most_decibels, difference.largest});
  return snr_db < min_snr_db ? difference : Difference{difference.largest, snr_db};
}

bool Agreement::is_rounding(const OutputTraits& output, const Tensors& inputs,
                            const Difference& difference) const {
  constexpr double allowance = 8;
  constexpr double most_ties = 1e-4;
  if (!std::isfinite(difference.largest)) return false;
  if (difference.unequal_share) return output.is_decided && *difference.unequal_share <= most_ties;
  try {
    if (!run_nudged_) {
      run_plain_ = open_runner(model_, engine_);
      run_nudged_ = open_runner(nudged(model_), engine_);
    }
    const Tensor plain = run_plain_(inputs).at(output.name);
    const Difference noise = compare_tensors(plain, run_nudged_(nudged(inputs)).at(output.name), 0);
    return std::isfinite(noise.largest) && difference.largest <= allowance * noise.largest &&
           difference.snr_db >= noise.snr_db - 20 * std::log10(allowance);
  } catch (const Error& error) {
    rethrow_if_ours(error);
    return false;
  }
}

}  // namespace ferry::verification
