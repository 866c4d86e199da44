// If(true, a, b) = a, and choices on a negated condition.
#include "ir/tensors.h"
#include "passes/simplify/families.h"

namespace ferry::passes {
namespace {

std::optional<bool> known_truth(const Value& condition) {
  std::optional<Ints> elements;
  if (const Tensor* constant = condition.constant()) {
    elements = ir::to_integers(*constant);
  } else if (condition.facts().elements) {
    elements = ir::to_numbers(*condition.facts().elements);
  }
  if (!elements || elements->size() != 1) return std::nullopt;
  return elements->front() != 0;
}

Outcome inline_constant_if(Node& node, Rewriter& rewriter) {
  const auto truth = known_truth(*node.input(0));
  if (!truth) return no_match();
  const char* name = *truth ? "then_branch" : "else_branch";
  Graph* const* branch = node.get<Graph*>(name);
  if (!branch || !(*branch)->inputs().empty() ||
      (*branch)->outputs().size() != node.outputs().size()) {
    return declined("its branch does not match its outputs");
  }
  rewriter.inline_graph(node, **branch);
  return rewritten(name);
}

/// Where(Not(c), a, b) = Where(c, b, a)
Outcome swap_negated_where(Node& node, Rewriter& rewriter) {
  const Node* negation = node.input(0)->produced_by("Not");
  if (!negation) return no_match();
  rewriter.replace_with(node, "Where", {negation->input(0), node.input(2), node.input(1)});
  return rewritten();
}

}  // namespace

Rules branch_rules() {
  return {
      {"inline_constant_if", {"If"}, inline_constant_if},
      {"swap_negated_where", {"Where"}, swap_negated_where},
  };
}

}  // namespace ferry::passes
