#include "passes/simplify/patterns.h"

#include <algorithm>
#include <set>

#include "ir/patterns/gelu.h"
#include "ir/patterns/norm.h"

namespace ferry::passes {
namespace {

/// Whether it is a norm before its scale, perhaps cast.
bool is_normalized(const Value& value) {
  const Node* cast = value.produced_by("Cast");
  const auto norm = match_norm(cast ? *cast->input(0) : value);
  return norm && !norm->scale && !norm->bias;
}

}  // namespace

std::optional<Ints> from_front(Ints axes, std::optional<std::int64_t> rank) {
  for (std::int64_t& axis : axes) {
    const auto counted = from_front(axis, rank);
    if (!counted) return std::nullopt;
    axis = *counted;
  }
  return axes;
}

bool is_elementwise_on_one(const Node& node) {
  static const std::set<std::string_view> ops = {
      "Abs", "Add",      "Cast",  "Ceil", "Celu",       "Clip",      "Cos",
      "Div", "Elu",      "Erf",   "Exp",  "Floor",      "Gelu",      "HardSigmoid",
      "Log", "Mish",     "Mul",   "Neg",  "HardSwish",  "LeakyRelu", "Not",
      "Pow", "Relu",     "Round", "Selu", "Reciprocal", "Sigmoid",   "Sign",
      "Sin", "Softplus", "Sqrt",  "Sub",  "Softsign",   "Tanh"};
  return node.is_standard() && ops.contains(node.op()) &&
         std::all_of(node.inputs().begin() + 1, node.inputs().end(),
                     [](const Value* other) { return !other || other->rank() == 0; });
}

bool ends_runtime_fusion(const Node& node) {
  const auto operands = with_constant(node);
  if (!operands) return false;
  const Value& input = *operands->variable;
  if (node.is("Mul")) {
    const auto gelu = match_gelu(*node.output());
    return is_normalized(input) || (gelu && ir::is_near(gelu->gain, 1));
  }
  const Node* scale = node.is("Add") ? input.produced_by("Mul") : nullptr;
  return scale && (is_normalized(*scale->input(0)) || is_normalized(*scale->input(1)));
}

bool is_costly_to_copy(const Value& value) {
  constexpr std::size_t most_bytes = std::size_t{256} * 1024;
  return value.constant() && !value.only_user() && value.constant()->byte_size() > most_bytes;
}

Outcome bypass(Node& node, Value& same, Rewriter& rewriter) {
  if (node.is("Identity") && node.input(0) == &same &&
      Rewriter::needs_identity(*node.output(), same)) {
    return declined("its input and its output must both keep their names");
  }
  rewriter.replace(*node.output(), same);
  return rewritten();
}

Node& add_with_list(Rewriter& rewriter, Node& before, std::string_view op, Value& input,
                    std::string_view list_name, const Ints& list, std::int64_t since,
                    std::vector<Attribute> attributes, std::size_t output_count) {
  std::vector<Value*> inputs = {&input};
  if (rewriter.opset() >= since) {
    inputs.push_back(rewriter.constant_ints(before, list));
  } else {
    attributes.push_back({std::string(list_name), list});
  }
  return rewriter.add_node(before, "", op, inputs, std::move(attributes), output_count);
}

}  // namespace ferry::passes
