#include "passes/fuse/context.h"

#include <fmt/format.h>

#include "base/elements.h"
#include "graph/fused_operators.h"
#include "passes/simplify/numbers.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes::fusion {

void Context::replace(Value& old, Value& replacement, Rewriter& rewriter) {
  shapes.inherit(replacement, old);
  rewriter.set_facts(replacement, old.facts());
  rewriter.replace(old, replacement);
}

Node& add_fused(Rewriter& rewriter, Node& before, std::string_view op, std::vector<Value*> inputs,
                std::vector<Attribute> attributes, std::size_t output_count) {
  graph::Module& module = rewriter.module();
  if (module.opset(graph::ort_domain) == 0) {
    module.info.opsets.push_back({std::string(graph::ort_domain), 1});
  }
  while (!inputs.back()) inputs.pop_back();
  return rewriter.add_node(before, graph::ort_domain, op, inputs, std::move(attributes),
                           output_count);
}

Value* add_number(Rewriter& rewriter, const Node& near, float number) {
  Tensor tensor(ElementType::float32, {});
  tensor.values<float>()[0] = number;
  return rewriter.constant(near, std::move(tensor));
}

std::optional<double> scalar_of(const Value* value) {
  const Tensor* tensor = value ? value->constant() : nullptr;
  if (!tensor || tensor->size() != 1) return std::nullopt;
  return to_doubles(*tensor).front();
}

std::optional<Affine> as_affine(const Node* node) {
  if (!node) return std::nullopt;
  if (node->is("Neg")) return Affine{node->input(0), -1};
  const auto operands = with_constant(*node);
  if (!operands || operands->constant->size() != 1 ||
      !broadcasts_into(operands->constant->shape(), *operands->variable)) {
    return std::nullopt;
  }
  Value* input = operands->variable;
  const double number = to_doubles(*operands->constant).front();
  if (node->is("Mul")) return Affine{input, number};
  if (node->is("Add")) return Affine{input, 1, number};
  if (node->is("Div") && !operands->constant_is_first) return Affine{input, 1 / number};
  if (!node->is("Sub")) return std::nullopt;
  return operands->constant_is_first ? Affine{input, -1, number} : Affine{input, 1, -number};
}

std::optional<Affine> as_scaling(const Node* node) {
  const auto affine = as_affine(node);
  return affine && affine->offset == 0 ? affine : std::nullopt;
}

Biased split_bias(Value& value, const ObservedShapes& shapes) {
  const Node* sum = value.produced_by("Add");
  const auto operands = sum && value.only_user() ? with_constant(*sum) : std::nullopt;
  if (!operands) return {&value};
  const auto width = shapes.width_of(*operands->variable);
  if (!width || operands->constant->shape() != Shape{*width}) return {&value};
  return {operands->variable, sum->input(operands->constant_is_first ? 0 : 1)};
}

std::string why_not_float32(const Value& value) {
  if (value.type() == ElementType::float32) return {};
  if (!value.type()) return "the type of its numbers is not known";
  return fmt::format("it is {}; give the float32 model, with --fp16 if you want float16",
                     to_string(*value.type()));
}

}  // namespace ferry::passes::fusion
