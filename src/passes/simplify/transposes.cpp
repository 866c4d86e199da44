// Transpose(Transpose(x, p), q) = Transpose(x, r), where r[i] = p[q[i]].
// Elementwise operators commute with Transpose, so they may stand between the two.
#include "passes/simplify/transposes.h"

#include <algorithm>
#include <numeric>

#include "passes/simplify/families.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

constexpr std::size_t most_nodes_between = 8;

Outcome remove_no_op_transpose(Node& node, Rewriter& rewriter) {
  const auto order = permutation_of(node);
  if (!order || !std::ranges::is_sorted(*order)) return no_match();
  return bypass(node, *node.input(0), rewriter);
}

Outcome merge_transposes(Node& node, Rewriter& rewriter) {
  std::vector<const Node*> between;  // From last to first.
  const Node* inner = node.input(0)->producer();
  while (inner && is_elementwise_on_one(*inner) && inner->output()->only_user() &&
         between.size() < most_nodes_between) {
    between.push_back(inner);
    inner = inner->input(0)->producer();
  }
  if (!inner || !inner->is("Transpose")) return no_match();
  const auto first = permutation_of(*inner);
  auto order = permutation_of(node);
  if (!first || !order || first->size() != order->size()) return no_match();
  for (std::int64_t& axis : *order) axis = (*first)[axis];
  const bool cancels = std::ranges::is_sorted(*order);
  if (!cancels && !inner->output()->only_user()) return declined("the first has other users");

  Value* result = inner->input(0);
  for (auto step = between.rbegin(); step != between.rend(); ++step) {
    std::vector<Value*> inputs = (*step)->inputs();
    inputs.front() = result;
    result = rewriter.add(node, (*step)->op(), inputs, (*step)->attributes());
  }
  if (!cancels) result = rewriter.add(node, "Transpose", {result}, {{"perm", *order}});
  rewriter.replace(*node.output(), *result);
  return rewritten();
}

/// f(Transpose(a, p), Transpose(b, p)) = Transpose(f(a, b), p)
Outcome share_transpose(Node& node, Rewriter& rewriter) {
  const Node* a = node.input(0)->produced_by("Transpose");
  const Node* b = node.input(1)->produced_by("Transpose");
  if (!a || !b) return no_match();
  const auto order = permutation_of(*a);
  if (!order || order != permutation_of(*b)) return no_match();
  if (!a->output()->only_user() || !b->output()->only_user()) {
    return declined("a Transpose has other users");
  }
  if (!broadcasts_into(*a->input(0), *b->input(0)) &&
      !broadcasts_into(*b->input(0), *a->input(0))) {
    return declined("the result may be larger than both operands");
  }
  Value* result = rewriter.add(node, node.op(), {a->input(0), b->input(0)});
  rewriter.replace_with(node, "Transpose", {result}, {{"perm", *order}});
  return rewritten();
}

}  // namespace

std::optional<Ints> permutation_of(const Node& transpose) {
  const Ints* given = transpose.get<Ints>("perm");
  const auto rank = transpose.input(0)->rank();
  if (!given && !rank) return std::nullopt;
  Ints axes(rank ? *rank : given->size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!given) return Ints(axes.rbegin(), axes.rend());
  Ints sorted = *given;
  std::ranges::sort(sorted);
  return sorted == axes ? std::optional(*given) : std::nullopt;
}

Rules transpose_rules() {
  return {
      {"remove_no_op_transpose", {"Transpose"}, remove_no_op_transpose},
      {"merge_transposes", {"Transpose"}, merge_transposes},
      {"share_transpose", {"Add", "Sub", "Mul", "Div"}, share_transpose},
  };
}

}  // namespace ferry::passes
