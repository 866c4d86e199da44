// Concat(a, Concat(b, c)) = Concat(a, b, c) and Concat(Split(x)) = x, along one axis.
// An input with nothing along that axis adds nothing.
#include <algorithm>

#include "passes/simplify/families.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

/// Merging a chain of n copies the list n times, so lists stop growing here.
constexpr std::size_t most_inputs = 256;

bool works_along_same_axis(const Node& concat, const Node& other) {
  const auto rank = concat.output()->rank();
  const std::int64_t a = concat.get_int("axis", 0);
  const std::int64_t b = other.get_int("axis", 0);
  return a == b || (from_front(a, rank) && from_front(a, rank) == from_front(b, rank));
}

Outcome merge_concats(Node& node, Rewriter& rewriter) {
  std::vector<Value*> inputs;
  for (Value* input : node.inputs()) {
    const Node* inner = input && input->only_user() ? input->produced_by("Concat") : nullptr;
    if (inner && works_along_same_axis(node, *inner) &&
        inputs.size() + inner->inputs().size() <= most_inputs) {
      inputs.insert(inputs.end(), inner->inputs().begin(), inner->inputs().end());
    } else {
      inputs.push_back(input);
    }
  }
  if (inputs == node.inputs()) return no_match();
  rewriter.replace_with(node, "Concat", inputs, node.attributes());
  return rewritten();
}

Outcome drop_empty_concat_inputs(Node& node, Rewriter& rewriter) {
  const std::int64_t axis = node.get_int("axis", 0);
  std::vector<Value*> inputs = node.inputs();
  const auto is_empty = [&](const Value* input) { return input && input->dim(axis) == 0; };
  if (std::erase_if(inputs, is_empty) == 0 || inputs.empty()) return no_match();
  rewriter.replace_with(node, "Concat", inputs, node.attributes());
  return rewritten();
}

Outcome remove_split_and_concat(Node& node, Rewriter& rewriter) {
  const Node* split = node.input(0) ? node.input(0)->produced_by("Split") : nullptr;
  if (!split || split->outputs() != node.inputs()) return no_match();
  if (!works_along_same_axis(node, *split)) return declined("they work along different axes");
  return bypass(node, *split->input(0), rewriter);
}

}  // namespace

Rules concat_rules() {
  return {
      {"remove_split_and_concat", {"Concat"}, remove_split_and_concat},
      {"drop_empty_concat_inputs", {"Concat"}, drop_empty_concat_inputs},
      {"merge_concats", {"Concat"}, merge_concats},
  };
}

}  // namespace ferry::passes
