#include "analysis/fused_operators.h"

namespace ferry::analysis {

bool is_fused(const Node& node) {
  if (node.domain() != ort_domain || !node.input(0) || !node.output()) return false;
  const std::string& op = node.op();
  if (op == "MultiHeadAttention" || op == "EmbedLayerNormalization") return node.input(2);
  return op == "SkipLayerNormalization" || op == "Gelu" || op == "BiasGelu" || op == "FastGelu";
}

std::vector<Facts> infer_fused(const Node& node) {
  const Value& input = *node.input(0);
  if (node.op() == "MultiHeadAttention") {
    const Value& values = *node.input(2);
    return {{input.type(),
             Dims{input.dim(0), input.dim(1), values.rank() == 3 ? values.dim(2) : Dim()}}};
  }
  if (node.op() == "EmbedLayerNormalization") {
    const Value& words = *node.input(2);
    const Facts rows = {words.type(), Dims{input.dim(0), input.dim(1), words.dim(1)}};
    return {rows, {ElementType::int32, Dims{input.dim(0)}}, rows};
  }
  const Facts same = {input.type(), input.shape()};
  return {same, {}, {}, same};  // SkipLayerNormalization's last is the sum.
}

}  // namespace ferry::analysis
