// The forms are those that PyTorch exports at older opsets, which runtimes know how to fuse again.
#include "passes/simplify/spell_out.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "analysis/shapes.h"
#include "ir/tensors.h"
#include "passes/simplify/numbers.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

/// Adds nodes before one that is about to be replaced.
struct Formula {
  Node& node;
  Rewriter& rewriter;

  Value* operator()(std::string_view op, const std::vector<Value*>& inputs) const {
    return rewriter.add(node, op, inputs);
  }
  Value* number(double value) const {
    return rewriter.constant(node, from_numbers(*node.input(0)->type(), {}, {value}).value());
  }
};

Value* layer_normalization(const Formula& f) {
  Value* x = f.node.input(0);
  std::int64_t axis = f.node.get_int("axis", -1);
  if (axis >= 0 && x->rank()) axis -= *x->rank();
  const double epsilon = f.node.get_float("epsilon", 1e-5F);
  // Sums of squares overflow in 16 bits.
  const bool is_wide = x->type() == ElementType::float32 || x->type() == ElementType::float64;
  if (axis >= 0 || axis < -x->rank().value_or(1) || f.node.outputs().size() > 1 || !is_wide ||
      !std::isfinite(epsilon)) {
    return nullptr;
  }
  Ints axes(-axis);
  std::iota(axes.begin(), axes.end(), axis);
  const auto mean = [&](Value* input) {
    return add_with_list(f.rewriter, f.node, "ReduceMean", *input, "axes", axes, 18).output();
  };
  Value* centered = f("Sub", {x, mean(x)});
  Value* variance = mean(f("Pow", {centered, f.number(2)}));
  Value* deviation = f("Sqrt", {f("Add", {variance, f.number(epsilon)})});
  Value* scaled = f("Mul", {f("Div", {centered, deviation}), f.node.input(1)});
  return f.node.input(2) ? f("Add", {scaled, f.node.input(2)}) : scaled;
}

Value* gelu(const Formula& f) {
  Value* x = f.node.input(0);
  Value* curve = nullptr;
  if (f.node.get_string("approximate", "none") == "tanh") {
    Value* cube = f("Pow", {x, f.number(3)});
    Value* sum = f("Add", {x, f("Mul", {cube, f.number(0.044715)})});
    curve = f("Tanh", {f("Mul", {sum, f.number(std::sqrt(2 / std::numbers::pi))})});
  } else {
    curve = f("Erf", {f("Div", {x, f.number(std::numbers::sqrt2)})});
  }
  Value* doubled = f("Mul", {x, f("Add", {curve, f.number(1)})});
  return f("Mul", {doubled, f.number(0.5)});
}

Value* hard_swish(const Formula& f) {
  Value* x = f.node.input(0);
  return f("Mul", {x, f.rewriter.add(f.node, "HardSigmoid", {x}, {{"alpha", 1.0F / 6}})});
}

}  // namespace

ir::Module spell_out_newer_than(const ir::Module& module, std::int64_t opset) {
  ir::Module copy = module.clone();
  analysis::infer_shapes(copy);
  Rewriter rewriter(copy);
  for (Node* node : copy.graph().all_nodes()) {
    if (node->is_erased() || !node->input(0) || !node->input(0)->type()) continue;
    if (!ir::is_float(*node->input(0)->type())) continue;
    const Formula formula = {*node, rewriter};
    Value* result = nullptr;
    if (opset < 20 && node->is("Gelu")) result = gelu(formula);
    if (opset < 17 && node->is("LayerNormalization")) result = layer_normalization(formula);
    if (opset < 14 && node->is("HardSwish")) result = hard_swish(formula);
    if (result) rewriter.replace(*node->output(), *result);
  }
  return copy;
}

}  // namespace ferry::passes
