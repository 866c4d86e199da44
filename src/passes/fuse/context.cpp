#include "passes/fuse/context.h"

#include <fmt/format.h>

#include "analysis/fused_operators.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes::fusion {

void Context::replace(Value& old, Value& replacement, Rewriter& rewriter) {
  shapes.inherit(replacement, old);
  rewriter.set_facts(replacement, old.facts());
  rewriter.replace(old, replacement);
}

Node& add_fused(Rewriter& rewriter, Node& before, std::string_view op, std::vector<Value*> inputs,
                std::vector<Attribute> attributes, std::size_t output_count) {
  ir::Module& module = rewriter.module();
  if (module.opset(analysis::ort_domain) == 0) {
    module.info.opsets.push_back({std::string(analysis::ort_domain), 1});
  }
  while (!inputs.back()) inputs.pop_back();
  return rewriter.add_node(before, analysis::ort_domain, op, inputs, std::move(attributes),
                           output_count);
}

Value* add_number(Rewriter& rewriter, const Node& near, float number) {
  Tensor tensor(ElementType::float32, {});
  tensor.values<float>()[0] = number;
  return rewriter.constant(near, std::move(tensor));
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
