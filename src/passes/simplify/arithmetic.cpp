// x + 0 = x - 0 = x * 1 = x / 1 = x ^ 1 = x and true = x or false = x
// (x * a) * b = x * (a b), and the same with divisions, in floating point
//
// (x + a) + b stays as it is: adding a large number and taking it away again is a way to round.
#include <cmath>
#include <limits>

#include "base/elements.h"
#include "compare/output_traits.h"
#include "ir/tensors.h"
#include "passes/simplify/families.h"
#include "passes/simplify/numbers.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

Outcome remove_neutral_operand(Node& node, Rewriter& rewriter) {
  const auto operands = with_constant(node);
  if (!operands) return no_match();
  const bool commutes = !node.is("Sub") && !node.is("Div") && !node.is("Pow");
  const bool is_sum = node.is("Add") || node.is("Sub") || node.is("Or") || node.is("Xor");
  if (operands->constant_is_first && !commutes) return no_match();
  if (!ir::is_all(*operands->constant, is_sum ? 0 : 1)) return no_match();
  if (!broadcasts_into(operands->constant->shape(), *operands->variable)) {
    return declined("the constant may enlarge the result");
  }
  if (ends_runtime_fusion(node)) return declined("ONNX Runtime's fused kernel needs it");
  return bypass(node, *operands->variable, rewriter);
}

struct Scaling {
  Value* input;
  Shape shape;
  Numbers factors;
};

std::optional<Scaling> scaling_by(const Node* node) {
  if (!node || !(node->is("Mul") || node->is("Div"))) return std::nullopt;
  const auto operands = with_constant(*node);
  if (!operands || (node->is("Div") && operands->constant_is_first)) return std::nullopt;
  if (is_costly_to_copy(*node->input(operands->constant_is_first ? 0 : 1))) return std::nullopt;
  // In 16 bits, the order of the factors is often chosen to stay in range.
  const ElementType type = operands->constant->type();
  if (type != ElementType::float32 && type != ElementType::float64) return std::nullopt;
  Numbers factors = to_doubles(*operands->constant);
  if (node->is("Div")) {
    for (double& factor : factors) factor = 1 / factor;
  }
  return Scaling{operands->variable, operands->constant->shape(), std::move(factors)};
}

Outcome merge_scales(Node& node, Rewriter& rewriter) {
  const auto operands = with_constant(node);
  const Node* inner = operands ? operands->variable->producer() : nullptr;
  const auto first = scaling_by(inner);
  const auto second = first ? scaling_by(&node) : std::nullopt;
  if (!second) return no_match();
  if (!inner->output()->only_user()) return declined("the first has other users");
  if (ends_runtime_fusion(*inner)) return declined("ONNX Runtime fuses the first with its input");
  // Such as an index, for which 62 / 7 * 3.5 is 30 and 62 * 0.5 is 31.
  const auto decides = [](const ir::Use& use) { return verification::decides(*use.node); };
  if (std::ranges::any_of(node.output()->uses(), decides)) {
    return declined("the last digit of the result decides something");
  }

  const bool first_is_larger = std::pair(first->factors.size(), first->shape.size()) >
                               std::pair(second->factors.size(), second->shape.size());
  Scaling product = first_is_larger ? *first : *second;
  const Scaling& other = first_is_larger ? *second : *first;
  const bool is_single = other.factors.size() == 1 && other.shape.size() <= product.shape.size();
  if (!is_single && other.shape != product.shape) return declined("the constants differ in shape");
  for (std::size_t i = 0; i < product.factors.size(); ++i) {
    const double factor = other.factors[is_single ? 0 : i];
    const bool is_zero = factor == 0 || product.factors[i] == 0;
    product.factors[i] *= factor;
    if (!is_zero && std::abs(product.factors[i]) < std::numeric_limits<float>::min()) {
      return declined("the product underflows");
    }
  }
  const auto constant = from_numbers(operands->constant->type(), product.shape, product.factors);
  if (!constant) return declined("the product is not finite");
  rewriter.replace_with(node, "Mul", {first->input, rewriter.constant(node, *constant, "scale")});
  return rewritten();
}

}  // namespace

Rules arithmetic_rules() {
  return {
      {"remove_neutral_operand",
       {"Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor"},
       remove_neutral_operand},
      {"merge_scales", {"Mul", "Div"}, merge_scales},
  };
}

}  // namespace ferry::passes
