#include "passes/quantize/embeddings.h"

#include "ir/rewriter.h"

namespace ferry::passes::quantization {
namespace {

using ir::Node;
using ir::Value;

enum Input : std::size_t {
  word_ids,
  segment_ids,
  words,
  positions,
  segments,
  scale,
  shift,
  mask,
  position_ids
};

Value* rows_at_positions(Node& node, ir::Rewriter& rewriter) {
  if (Value* ids = node.input(position_ids))
    return rewriter.add(node, "Gather", {node.input(positions), ids});
  Value* shape = rewriter.add(node, "Shape", {node.input(word_ids)});
  Value* length = rewriter.add(node, "Gather", {shape, rewriter.constant_ints(node, {1})});
  return rewriter.add(node, "Slice",
                      {node.input(positions), rewriter.constant_ints(node, {0}), length});
}

}  // namespace

void unfuse_embeddings(ir::Module& module) {
  constexpr int has_layer_normalization_since = 17;
  if (module.opset() < has_layer_normalization_since) return;
  ir::Rewriter rewriter(module);
  for (Node* node : module.graph().nodes()) {
    if (qualified_op(*node) != "com.microsoft::EmbedLayerNormalization" || !node->input(word_ids) ||
        (node->output(1) && node->output(1)->is_used())) {
      continue;
    }
    const auto add = [&](std::string_view op, Value* a, Value* b) {
      return rewriter.add(*node, op, {a, b});
    };
    Value* first = add("Gather", node->input(words), node->input(word_ids));
    Value* second = rows_at_positions(*node, rewriter);
    if (node->input(segment_ids))
      first = add("Add", first, add("Gather", node->input(segments), node->input(segment_ids)));
    Value* sum = add("Add", first, second);
    Value* result =
        rewriter.add(*node, "LayerNormalization", {sum, node->input(scale), node->input(shift)},
                     {{"epsilon", node->get_float("epsilon", 1e-12F)}});
    Value* old_sum = node->output(2);
    if (old_sum && old_sum->is_used()) rewriter.replace(*old_sum, *sum);
    rewriter.replace(*node->output(), *result);
  }
}

}  // namespace ferry::passes::quantization
