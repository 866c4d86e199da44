#include "compare/output_traits.h"

#include <algorithm>
#include <initializer_list>
#include <set>

#include "data/interface.h"
#include "ir/onnx/decode.h"
#include "ir/tensors.h"

namespace ferry::verification {
namespace {

using ir::Node;
using ir::Value;

bool is_among(const Node& node, std::initializer_list<std::string_view> ops) {
  return node.is_standard() && std::ranges::count(ops, node.op()) > 0;
}

bool may_hold_floats(const Value* value) {
  return value && (!value->type() || ir::is_float(*value->type()));
}

class Tracer {
 public:
  explicit Tracer(const ir::Module& module) : traits_(module.value_id_limit()) {
    for (const Value* input : module.graph().required_inputs()) {
      traits_[input->id()].follows_inputs = true;
    }
    for (const Node* node : module.graph().nodes()) visit(*node);
  }

  const OutputTraits& of(const Value& value) const { return traits_[value.id()]; }

 private:
  void visit(const Node& node) {
    OutputTraits made{.is_probability = gives_probabilities(node)};
    for (const Value* input : values_read_by(node)) {
      made.follows_inputs |= of(*input).follows_inputs;
      made.is_decided |= of(*input).is_decided;
    }
    made.is_decided |= made.follows_inputs && decides(node);
    // A size follows from values only after a decision, as that of NonZero's result does.
    if (is_among(node, {"Shape", "Size"})) made.follows_inputs &= made.is_decided;
    for (const Value* output : node.outputs()) {
      if (output) traits_[output->id()] = made;
    }
  }

  bool gives_probabilities(const Node& node) const {
    const auto is_probability = [&](const Value* x) { return x && of(*x).is_probability; };
    if (is_among(node, {"Concat", "Max", "Mean", "Min", "Mul"})) {
      return std::ranges::all_of(node.inputs(), is_probability);
    }
    return node.is("Sigmoid") ||
           (is_probability(node.input(0)) &&
            is_among(node, {"AveragePool", "Cast", "Clip", "Flatten", "Gather", "GlobalAveragePool",
                            "GlobalMaxPool", "Identity", "MaxPool", "ReduceMax", "ReduceMean",
                            "Reshape", "Resize", "Slice", "Split", "Squeeze", "Transpose",
                            "Unsqueeze", "Upsample"}));
  }

  std::vector<OutputTraits> traits_;  // By the value's id.
};

}  // namespace

std::vector<OutputTraits> traits_of(const ir::Module& module) {
  const Tracer tracer(module);
  std::vector<OutputTraits> all;
  std::set<std::string_view> seen;
  for (const Value* output : module.graph().outputs()) {
    if (!seen.insert(output->name()).second) continue;
    OutputTraits& traits = all.emplace_back(tracer.of(*output));
    const auto& declared = output->output_declaration();
    traits.name = output->name();
    traits.is_numeric = declared_info(*output).has_value();
    traits.is_map = declared && holds_maps(*declared);
    traits.is_probability &= may_hold_floats(output);
  }
  return all;
}

bool decides(const Node& node) {
  for (const ir::Graph* body : node.subgraphs()) {
    if (std::ranges::any_of(body->nodes(), [](const Node* inner) { return decides(*inner); })) {
      return true;
    }
  }
  if (!may_hold_floats(node.input(0))) return false;
  return (node.is("Cast") && !may_hold_floats(node.output())) ||
         (node.is("MaxPool") && node.output(1)) ||
         is_among(node, {"ArgMax", "ArgMin", "Ceil", "Equal", "Floor", "Greater", "GreaterOrEqual",
                         "Hardmax", "Less", "LessOrEqual", "Mod", "NonMaxSuppression", "NonZero",
                         "Round", "Sign", "ThresholdedRelu", "TopK", "Unique"});
}

}  // namespace ferry::verification
