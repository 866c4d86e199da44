#include "runtime/activation.h"

#include <algorithm>
#include <initializer_list>

namespace ferry {
namespace {

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

bool keeps_meaning(std::string_view op) {
  return is_among(
      op, {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Dropout", "Cast",
           "CastLike", "Slice", "Split", "Gather", "QuantizeLinear", "DequantizeLinear"});
}

/// Whether the operator could end a softmax that is spelled out, hidden, or averaged with others.
bool may_give_probabilities(std::string_view op) {
  return op.find("::") != std::string_view::npos ||
         is_among(op, {"Div", "Mul", "Exp", "Sum", "Mean", "ReduceMean", "ReduceSum", "Clip", "If",
                       "Loop", "Where", "Concat"});
}

}  // namespace

void ActivationFinder::add_node(std::string_view op, std::string_view first_input,
                                std::string_view output) {
  producers_[output] = {op, first_input};
}

ActivationFinder::Producer ActivationFinder::source_of(std::string_view value) const {
  constexpr int longest_chain = 64;  // A damaged graph may have a cycle.
  for (int step = 0; step < longest_chain; ++step) {
    const auto found = producers_.find(value);
    if (found == producers_.end()) break;
    if (!keeps_meaning(found->second.op)) return found->second;
    value = found->second.input;
  }
  return {};
}

Activation ActivationFinder::find(std::string_view output) const {
  const auto [op, input] = source_of(output);
  const std::string_view before = source_of(input).op;
  if (op == "Softmax" || (op == "Exp" && before == "LogSoftmax")) return Activation::softmax;
  if (op == "LogSoftmax" || (op == "Log" && before == "Softmax")) return Activation::log_softmax;
  if (op == "Sigmoid") return Activation::sigmoid;
  const bool may_average = op == "Add" && (before == "Mul" || before == "Div");
  return may_average || may_give_probabilities(op) ? Activation::unknown : Activation::none;
}

}  // namespace ferry
