// Nodes that hand on an input unchanged, and outputs that nothing reads.
#include <algorithm>

#include "analysis/onnx/standard.h"
#include "ir/tensors.h"
#include "passes/simplify/families.h"
#include "passes/simplify/numbers.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

bool all_equal(const Ints& list, std::int64_t number) {
  return std::ranges::all_of(list, [&](std::int64_t entry) { return entry == number; });
}

Outcome remove_identity(Node& node, Rewriter& rewriter) {
  return bypass(node, *node.input(0), rewriter);
}

Outcome remove_dropout(Node& node, Rewriter& rewriter) {
  if (!analysis::is_deterministic(node)) return declined("it may be in training mode");
  if (node.output(1) && node.output(1)->is_used()) return declined("its mask is used");
  return bypass(node, *node.input(0), rewriter);
}

bool changes_nothing(const Node& node) {
  if (node.is("Tile")) {
    const auto repeats = node.input(1)->integers();
    return repeats && all_equal(*repeats, 1);
  }
  if (node.is("Pad")) {
    const auto pads = node.ints_from("pads", 1);
    return pads && all_equal(*pads, 0);
  }
  if (node.is("MaxPool") || node.is("AveragePool")) {
    return !node.output(1) && all_equal(node.get_ints("kernel_shape"), 1) &&
           all_equal(node.get_ints("strides"), 1) && all_equal(node.get_ints("pads"), 0);
  }
  if (node.is("Split")) return node.outputs().size() == 1;
  return node.inputs().size() == 1;
}

Outcome remove_no_op(Node& node, Rewriter& rewriter) {
  if (!node.input(0) || !node.output() || !changes_nothing(node)) return no_match();
  return bypass(node, *node.input(0), rewriter);
}

/// f(f(x)) = f(x)
Outcome remove_repeat(Node& node, Rewriter& rewriter) {
  if (!node.input(0)->produced_by(node.op())) return no_match();
  return bypass(node, *node.input(0), rewriter);
}

/// f(f(x)) = x
Outcome remove_double_negation(Node& node, Rewriter& rewriter) {
  const Node* inner = node.input(0)->produced_by(node.op());
  return inner ? bypass(node, *inner->input(0), rewriter) : no_match();
}

/// Where(true, a, b) = a, if a has the result's shape.
Outcome remove_decided_where(Node& node, Rewriter& rewriter) {
  const Tensor* condition = node.constant_input(0);
  if (!condition) return no_match();
  const bool takes_first = ir::is_all(*condition, 1);
  if (!takes_first && !ir::is_all(*condition, 0)) return no_match();
  Value& taken = *node.input(takes_first ? 1 : 2);
  const Value& other = *node.input(takes_first ? 2 : 1);
  if (!broadcasts_into(condition->shape(), taken) || !broadcasts_into(other, taken)) {
    return declined("the chosen input may be broadcast to a larger shape");
  }
  return bypass(node, taken, rewriter);
}

/// ONNX Runtime has a faster kernel for a MaxPool that gives no indices.
Outcome remove_unused_outputs(Node& node, Rewriter& rewriter) {
  Outcome outcome = no_match();
  for (std::size_t i = node.outputs().size(); i-- > 1;) {
    if (!node.output(i) || node.output(i)->is_used()) continue;
    rewriter.remove_output(node, i);
    outcome = rewritten();
  }
  return outcome;
}

}  // namespace

Rules no_op_rules() {
  return {
      {"remove_identity", {"Identity"}, remove_identity},
      {"remove_dropout", {"Dropout"}, remove_dropout},
      {"remove_unused_outputs", {"MaxPool", "LayerNormalization"}, remove_unused_outputs},
      {"remove_no_op",
       {"Tile", "Pad", "MaxPool", "AveragePool", "Split", "Concat", "Sum", "Mean", "Max", "Min"},
       remove_no_op},
      {"remove_repeat", {"Relu", "Abs", "Ceil", "Floor", "Round", "Sign"}, remove_repeat},
      {"remove_double_negation", {"Not", "Neg"}, remove_double_negation},
      {"remove_decided_where", {"Where"}, remove_decided_where},
  };
}

}  // namespace ferry::passes
