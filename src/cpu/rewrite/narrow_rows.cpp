// A classifier reads one token of its last block. Everything after the last attention works row by
// row, so that token is picked before those layers, and not after.
#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "cpu/rewrite/rewrite.h"
#include "ir/rewriter.h"

namespace ferry::cpu {
namespace {

using ir::Node;
using ir::Value;

/// The first row or the last: those keep their meaning in an operand that is broadcast.
std::optional<std::int64_t> picked_row(const Node& node) {
  const Tensor* index = node.is("Gather") && node.input(0) ? node.constant_input(1) : nullptr;
  const std::optional<std::int64_t> rank = index ? node.input(0)->rank() : std::nullopt;
  if (rank != 3 || index->type() != ElementType::int64 || !index->shape().empty())
    return std::nullopt;
  const std::int64_t axis = node.get_int("axis", 0);
  const std::int64_t row = index->values<std::int64_t>()[0];
  return (axis == 1 || axis == -2) && (row == 0 || row == -1) ? std::optional(row) : std::nullopt;
}

bool is_weight(const Value* value) { return !value || value->constant(); }

bool works_by_row(const Node& node) {
  const std::string op = qualified_op(node);
  const auto others = node.inputs() | std::views::drop(1);
  if (node.outputs().size() != 1 || !node.input(0)) return false;
  if (op == "Add" || op == "Mul") {
    return std::ranges::all_of(node.inputs(), [](const Value* input) {
      return input && (input->constant() ? input->constant()->shape().size() <= 1
                                         : input->rank().value_or(3) == 3);
    });
  }
  if (!std::ranges::all_of(others, is_weight) || is_weight(node.input(0))) return false;
  if (op == "LayerNormalization") return node.get_int("axis", -1) == -1;
  if (op == "ferry::QuantizeRows") return node.get_int("by_row", 0) != 0;
  if (op == "MatMul" || op == "ferry::MatMul")
    return node.input(1) && node.constant_input(1)->shape().size() == 2;
  return op == "ferry::DynamicMatMul" || op == "Gelu" || op == "Relu";
}

void narrow(const std::vector<Node*>& nodes, const Node& gather, std::int64_t row,
            ir::Rewriter& rewriter) {
  std::set<const Node*> narrowed{&gather};
  const auto is_narrowed = [&](const ir::Use& use) { return narrowed.contains(use.node); };
  for (const Node* node : nodes | std::views::reverse) {
    const Value* result = node->output();
    if (works_by_row(*node) && result && !result->is_output() && !result->uses().empty() &&
        std::ranges::all_of(result->uses(), is_narrowed)) {
      narrowed.insert(node);
    }
  }
  narrowed.erase(&gather);
  // Quantized rows cannot be sliced.
  const auto reads_whole_bytes = [&](const Node* node) {
    return node->op() == "DynamicMatMul" && !narrowed.contains(node->input(0)->producer());
  };
  if (std::ranges::any_of(narrowed, reads_whole_bytes)) return;

  std::map<const Value*, Value*> picked;
  for (Node* node : nodes) {
    for (std::size_t i = 0; narrowed.contains(node) && i < node->inputs().size(); ++i) {
      Value* input = node->input(i);
      if (is_weight(input) || narrowed.contains(input->producer())) continue;
      Value*& slice = picked[input];
      if (!slice) {
        slice = rewriter.add(*node, "Slice", {input},
                             {{"starts", ir::Ints{row}},
                              {"ends", ir::Ints{row == 0 ? 1 : INT32_MAX}},
                              {"axes", ir::Ints{-2}}});
        rewriter.set_facts(*slice, {ElementType::float32});
      }
      rewriter.set_input(*node, i, slice);
    }
  }
}

}  // namespace

void narrow_to_rows_read(ir::Module& module) {
  ir::Rewriter rewriter(module);
  const std::vector<Node*> nodes = module.graph().nodes();
  const auto gather = std::find_if(nodes.rbegin(), nodes.rend(),
                                   [](const Node* node) { return picked_row(*node).has_value(); });
  if (gather != nodes.rend()) narrow(nodes, **gather, *picked_row(**gather), rewriter);
}

}  // namespace ferry::cpu
