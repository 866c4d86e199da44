#include <algorithm>
#include <cmath>

#include "cpu/rewrite/rewrite.h"
#include "ir/builder.h"
#include "ir/patterns/arithmetic.h"
#include "ir/patterns/attention.h"
#include "ir/patterns/gelu.h"
#include "ir/patterns/norm.h"
#include "ir/rewriter.h"

namespace ferry::cpu {
namespace {

using ir::Node;
using ir::Value;

/// One node that gives `result`.
struct Fusion {
  Value* result = nullptr;
  ir::Builder::NodeLabel label;
  std::vector<Value*> inputs;
  std::vector<ir::Attribute> attributes;
};

/// Null unless it is a float32 constant.
const Tensor* floats_of(const Value* value) {
  const Tensor* tensor = value ? value->constant() : nullptr;
  return tensor && tensor->type() == ElementType::float32 ? tensor : nullptr;
}

std::optional<Fusion> fuse_gelu(const Node& last) {
  const auto gelu = match_gelu(*last.output());
  if (!gelu || !ir::is_near(gelu->gain, 1)) return std::nullopt;
  return Fusion{last.output(),
                {"Gelu", "", last.name()},
                {gelu->input},
                {{"approximate", std::string(gelu->is_tanh ? "tanh" : "none")}}};
}

std::optional<Fusion> fuse_layer_norm(const Node& last) {
  const auto norm = match_norm(*last.output());
  if (!norm || !norm->is_centered || norm->axes != ir::Ints{-1}) return std::nullopt;
  // A last axis of 1 would be broadcast to the row's length. One of unknown size is not 1 in any
  // useful model, and the layer refuses it if it is.
  const auto is_row = [&](const Value* value) {
    const Tensor* row = floats_of(value);
    return row && row->shape().size() == 1 && row->size() > 1 &&
           norm->input->dim(-1).number().value_or(row->shape()[0]) == row->shape()[0];
  };
  if (!is_row(norm->scale) || !is_row(norm->bias)) return std::nullopt;
  return Fusion{last.output(),
                {"LayerNormalization", "", last.name()},
                {norm->input, norm->scale, norm->bias},
                {{"epsilon", norm->epsilon}, {"was_spelled_out", std::int64_t{1}}}};
}

std::optional<Fusion> fuse_attention(const Node& softmax) {
  if (!softmax.is("Softmax")) return std::nullopt;
  const OrDeclined<ir::Attention> attention = match_attention(softmax);
  if (!attention || !attention->is_plain()) return std::nullopt;
  double scale = attention->scale;
  const auto unscaled = [&](Value* value) {
    while (const auto step = value->only_user() ? as_scaling(value->producer()) : std::nullopt) {
      scale *= step->factor;
      value = step->input;
    }
    return value;
  };
  std::vector inputs{unscaled(attention->product->input(0)), unscaled(attention->product->input(1)),
                     attention->mixing->input(1)};
  if (!attention->masks.empty()) inputs.push_back(attention->masks[0].value);
  if (!std::isnormal(static_cast<float>(scale))) return std::nullopt;
  return Fusion{attention->mixing->output(),
                {"Attention", engine_domain, softmax.name()},
                inputs,
                {{"axis", attention->axis},
                 {"scale", static_cast<float>(scale)},
                 {"zeroes_nan", std::int64_t{attention->zeroes_dead_rows}}}};
}

/// (x W + bias) * scales becomes MatMul(x, W, bias, scales), where all but x are constants.
std::optional<Fusion> fuse_matmul_epilogue(const Node& last) {
  const auto operands = with_constant(last);
  if (!operands || (!last.is("Add") && !last.is("Mul"))) return std::nullopt;
  const Node* product = operands->variable->producer();
  const std::size_t place = last.is("Add") ? 2 : 3;
  if (!product || product->op() != "MatMul" || product->inputs().size() > place ||
      !last.attributes().empty() ||
      (!product->is_standard() && product->domain() != engine_domain)) {
    return std::nullopt;
  }
  Value* row = last.input(operands->constant_is_first ? 0 : 1);
  const Tensor* weights = floats_of(product->input(1));
  if (!weights || weights->shape().size() != 2 || !floats_of(row)) return std::nullopt;
  // The constant must be a scalar or have one element per column, and must not raise the rank.
  const std::int64_t size = std::ssize(operands->constant->values<float>());
  if (*row->rank() > operands->variable->rank().value_or(1) ||
      (size != 1 && (size != weights->shape()[1] || row->dim(-1) != size))) {
    return std::nullopt;
  }
  std::vector<Value*> inputs = product->inputs();
  inputs.resize(place);
  inputs.push_back(row);
  return Fusion{last.output(), {"MatMul", engine_domain, product->name()}, inputs};
}

void replace(Fusion fusion, ir::Rewriter& rewriter, Members& members) {
  const auto replaced = nodes_between(fusion.inputs, *fusion.result);
  if (!replaced) return;
  Node& fused = rewriter.add_node(*fusion.result->producer(), fusion.label.domain, fusion.label.op,
                                  fusion.inputs, std::move(fusion.attributes), 1);
  ir::Builder::set_name(fused, std::move(fusion.label.name));
  std::vector<int>& ids = members[fused.id()];
  for (const Node* node : *replaced) {
    const auto earlier = members.extract(node->id());
    std::ranges::copy(earlier ? earlier.mapped() : std::vector<int>(1, node->id()),
                      std::back_inserter(ids));
  }
  rewriter.set_facts(*fused.output(), fusion.result->facts());
  rewriter.replace(*fusion.result, *fused.output());
}

}  // namespace

Members fuse_patterns(ir::Module& module) {
  ir::Rewriter rewriter(module);
  Members members;
  fuse_dynamic_products(module, members);
  for (const auto match : {fuse_gelu, fuse_layer_norm, fuse_attention, fuse_matmul_epilogue}) {
    for (const Node* node : module.graph().nodes()) {
      if (node->is_erased() || !node->output()) continue;
      if (std::optional<Fusion> fusion = match(*node))
        replace(*std::move(fusion), rewriter, members);
    }
  }
  return members;
}

std::optional<Declined> why_not_fused(const Node& node) {
  if (!node.is("Softmax") || !looks_like_attention(node)) return std::nullopt;
  const OrDeclined<ir::Attention> attention = match_attention(node);
  if (!attention)
    return Declined{"it is in an attention block, but " + attention.declined().reason};
  if (attention->is_plain()) return Declined{"other nodes read its attention's scores"};
  return Declined{"its attention has an Einsum, a Reshape, or other than one added mask"};
}

}  // namespace ferry::cpu
