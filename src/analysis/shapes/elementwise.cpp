// Operators that work element by element, and the arithmetic that models do on their shapes.
#include <algorithm>

#include "analysis/shapes/operators.h"
#include "base/tensor.h"

namespace ferry::analysis {
namespace {

using Arithmetic = Dim (*)(const Dim&, const Dim&);

std::optional<Dims> broadcast_inputs(const Node& node) {
  Dims shape;
  for (const Value* input : node.inputs()) {
    if (!input->shape()) return std::nullopt;
    shape = broadcast_shapes(shape, *input->shape());
  }
  return shape;
}

Facts combine(const Node& node, std::optional<ElementType> type, Arithmetic arithmetic) {
  Facts facts{type, broadcast_inputs(node)};
  const auto is_followed = [](const Value* input) { return input->facts().elements.has_value(); };
  if (!arithmetic || !std::ranges::all_of(node.inputs(), is_followed)) return facts;
  facts.elements = tabulate(facts.shape, [&](const Ints& index) {
    Dim result = element_at(*node.input(0), index);
    for (std::size_t i = 1; i < node.inputs().size(); ++i) {
      result = arithmetic(result, element_at(*node.input(i), index));
    }
    return result;
  });
  return facts;
}

template <Arithmetic arithmetic>
Facts same_type(const Node& node) {
  return combine(node, node.input(0)->type(), arithmetic);
}

template <Arithmetic arithmetic>
Facts to_boolean(const Node& node) {
  return combine(node, ElementType::boolean, arithmetic);
}

Dim add(const Dim& a, const Dim& b) { return a + b; }
Dim subtract(const Dim& a, const Dim& b) { return a - b; }
Dim multiply(const Dim& a, const Dim& b) { return a * b; }

/// Div rounds towards zero, which is down only for what is not negative.
Dim divide(const Dim& a, const Dim& b) {
  const Dim quotient = floor_divide(a, b);
  return a.is_at_least(0) || quotient * b == a ? quotient : Dim();
}

Dim modulo(const Dim& a, const Dim& b) {
  return a.is_at_least(0) ? (a - floor_divide(a, b) * b).known_at_least(0) : Dim();
}

Dim less(const Dim& a, const Dim& b) {
  if ((b - a).is_at_least(1)) return 1;
  return (a - b).is_at_least(0) ? Dim(0) : Dim();
}

Dim greater(const Dim& a, const Dim& b) { return less(b, a); }
Dim less_or_equal(const Dim& a, const Dim& b) { return 1 - less(b, a); }
Dim greater_or_equal(const Dim& a, const Dim& b) { return 1 - less(a, b); }

Dim equal(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  return less(a, b) == 1 || less(b, a) == 1 ? Dim(0) : Dim();
}

Dim either(const Dim& a, const Dim& b) { return 1 - (1 - a) * (1 - b); }

template <typename Change>
Facts mapped(const Node& node, Change change) {
  Facts facts = node.input(0)->facts();
  if (facts.elements) std::ranges::transform(*facts.elements, facts.elements->begin(), change);
  return facts;
}

Facts cast(const Node& node) {
  const auto to = element_type_from_onnx(static_cast<int>(node.get_int("to", 0)));
  Facts facts =
      mapped(node, [&](const Dim& x) { return to == ElementType::boolean ? 1 - equal(x, 0) : x; });
  facts.type = to;
  return facts;
}

Facts where(const Node& node) {
  Facts facts{node.input(1)->type(), broadcast_inputs(node)};
  if (!node.input(0)->facts().elements) return facts;
  facts.elements = tabulate(facts.shape, [&](const Ints& index) {
    const Dim condition = element_at(*node.input(0), index);
    return condition.is_number() ? element_at(*node.input(condition == 0 ? 2 : 1), index) : Dim();
  });
  return facts;
}

}  // namespace

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  Dims shape = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  const std::size_t lead = shape.size() - shorter.size();
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    shape[lead + i] = broadcast(shape[lead + i], shorter[i]);
  }
  return shape;
}

Inferences elementwise_inferences() {
  return {
      {"Add", same_type<add>},
      {"Sum", same_type<add>},
      {"Sub", same_type<subtract>},
      {"Mul", same_type<multiply>},
      {"Div", same_type<divide>},
      {"Mod", same_type<modulo>},
      {"Min", same_type<minimum>},
      {"Max", same_type<maximum>},
      {"Pow", same_type<nullptr>},
      {"Mean", same_type<nullptr>},
      {"PRelu", same_type<nullptr>},
      {"Equal", to_boolean<equal>},
      {"Less", to_boolean<less>},
      {"Greater", to_boolean<greater>},
      {"LessOrEqual", to_boolean<less_or_equal>},
      {"GreaterOrEqual", to_boolean<greater_or_equal>},
      {"And", to_boolean<multiply>},
      {"Or", to_boolean<either>},
      {"Xor", to_boolean<nullptr>},
      {"Where", where},
      {"Cast", cast},
      {"Identity", [](const Node& node) { return node.input(0)->facts(); }},
      {"Not", [](const Node& node) { return mapped(node, [](const Dim& x) { return 1 - x; }); }},
      {"Neg", [](const Node& node) { return mapped(node, [](const Dim& x) { return 0 - x; }); }},
  };
}

}  // namespace ferry::analysis
