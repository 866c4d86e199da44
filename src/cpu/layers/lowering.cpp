#include "cpu/layers/lowering.h"

#include <ranges>

namespace ferry::cpu {
namespace {

template <typename Map>
const typename Map::mapped_type* find_in(const Map& map, const Value* value) {
  const auto found = map.find(value);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace

Lowering::Lowering(const ir::Graph& graph) : wanted_(graph.module().value_id_limit()) {
  const std::vector<Node*> nodes = graph.nodes();
  for (const Node* node : nodes | std::views::reverse) {
    const Operator* found = find_operator(*node);
    if (found == nullptr || found->need == Need::any) continue;
    std::optional<Layout> layout = wanted_layout(*node);
    if (found->need == Need::channels_first) layout = Layout::channels_first;
    if (found->need == Need::channels_last) layout = Layout::channels_last;
    for (const Value* input : node->inputs()) {
      if (input && layout) wanted_[input->id()] = layout;
    }
  }
}

OrDeclined<Lowered> Lowering::lower(const Node& node) {
  const Declined unknown{"ferry has no kernel for this operator"};
  if (!node.input(0) || node.outputs().empty()) return unknown;
  for (std::size_t i = 0; i < node.outputs().size(); ++i) {
    if ((node.output(i) != nullptr) == (i == 0)) continue;
    if (find_operator(node) == nullptr) return unknown;
    return Declined{"it has a second output, such as indices or statistics"};
  }
  if (node.is("DequantizeLinear") && node.constant_input(0)) {
    return remember_constant(node);
  }
  const Operator* found = find_operator(node);
  OrDeclined<Lowered> lowered = found != nullptr ? found->lower(node, *this) : unknown;
  if (const std::optional<IntegersForm> form = integers_form(node.input(0));
      !lowered && form && node.is_standard()) {
    lowered = lower_sizes(node, *this, *form);
  }
  if (!lowered) return lowered;
  derived_[node.output()] = {lowered->output_rank, lowered->layout, lowered->length, &node};
  if (const auto quantization = lowered->layer ? lowered->layer->dequantizes() : std::nullopt) {
    dequantized_[node.output()] = {node.input(0), *quantization};
  }
  return lowered;
}

OrDeclined<Lowered> Lowering::remember_constant(const Node& dequantize) {
  // It must share a region with its reader. ONNX Runtime duplicates it for each reader.
  OrDeclined<QuantizedConstant> constant = QuantizedConstant::read(dequantize);
  if (!constant) return constant.declined();
  if (!dequantize.output()->only_user()) return Declined{"several nodes read its weights"};
  quantized_constants_.emplace(dequantize.output(), *std::move(constant));
  return Lowered{};
}

const Shape& Lowering::weight_shape(const Value* value) const {
  const QuantizedConstant* constant = quantized_constant(value);
  return (constant != nullptr ? constant->integers() : *value->constant()).shape();
}

bool Lowering::is_weight(const Value* value) const {
  return value->constant() || quantized_constants_.contains(value);
}

std::optional<int> Lowering::rank(const Value* value, std::optional<int> implied) const {
  if (!value || value->type() != ElementType::float32 || is_weight(value)) {
    return std::nullopt;
  }
  const std::optional<int> known =
      derived_.contains(value) || value->shape() ? known_rank(value) : implied;
  if (!known || *known < 2 || *known > 4 || (implied && known != implied)) return std::nullopt;
  return known;
}

std::optional<int> Lowering::any_rank(const Value* value) const {
  return !value || is_weight(value) ? std::nullopt : operand_rank(value);
}

std::optional<int> Lowering::int8_rank(const Value* value) const {
  if (!value || !is_8_bit(value->type()) || is_weight(value)) {
    return std::nullopt;
  }
  return known_rank(value);
}

std::optional<int> Lowering::operand_rank(const Value* value) const {
  if (!value || value->type() != ElementType::float32 || quantized_constants_.contains(value)) {
    return std::nullopt;
  }
  return known_rank(value);
}

std::optional<int> Lowering::known_rank(const Value* value) const {
  if (const Derived* derived = find_in(derived_, value)) return derived->rank;
  const std::int64_t rank = value->rank().value_or(0);
  return rank >= 1 && rank <= most_axes ? std::optional<int>(rank) : std::nullopt;
}

Declined Lowering::unsuitable(const Value* value) const {
  if (!value) return {"an input is left out"};
  if (is_weight(value)) return {"its input is a constant"};
  if (value->type() != ElementType::float32) return {"its input is not float32"};
  const std::optional<int> rank = known_rank(value);
  if (!rank && !value->shape()) return {"its input's rank is not known"};
  return {"its input has a rank of " + std::to_string(rank ? *rank : *value->rank())};
}

Layout Lowering::layout(const Value* value) const {
  const int rank = known_rank(value).value_or(4);
  if (rank < 3 || rank > 4) return Layout::channels_last;
  const Derived* derived = find_in(derived_, value);
  return derived != nullptr ? derived->layout
                            : wanted_[value->id()].value_or(Layout::channels_first);
}

const QuantizedConstant* Lowering::quantized_constant(const Value* value) const {
  return find_in(quantized_constants_, value);
}

const Lowering::Dequantized* Lowering::dequantized(const Value* value) const {
  return find_in(dequantized_, value);
}

std::span<const float> Lowering::floats(const Value* value) const {
  if (!value) return {};
  if (const QuantizedConstant* constant = quantized_constant(value)) return constant->floats();
  return elements_of<float>(value);
}

std::span<const std::int64_t> Lowering::integers(const Value* value) const {
  return elements_of<std::int64_t>(value);
}

std::optional<IntegersForm> Lowering::integers_form(const Value* value) const {
  if (!value || value->type() != ElementType::int64) return std::nullopt;
  if (const Derived* derived = find_in(derived_, value)) {
    return IntegersForm{derived->rank, derived->length.value_or(1)};
  }
  const auto& shape = value->shape();
  if (!shape || shape->size() > 1) return std::nullopt;
  const Index length = shape->empty() ? 1 : shape->front().number().value_or(0);
  if (length < 1 || length > most_integers) return std::nullopt;
  return IntegersForm{static_cast<int>(shape->size()), length};
}

std::optional<IntegersInput> Lowering::integers_input(const Node& node, std::size_t index,
                                                      const std::string& attribute) const {
  if (Integers stated = constant_integers(node, index, attribute); !stated.empty()) {
    return IntegersInput{std::ssize(stated), nullptr, std::move(stated)};
  }
  const std::optional<IntegersForm> form = integers_form(node.input(index));
  if (!form || form->rank != 1) return std::nullopt;
  return IntegersInput{form->length, node.input(index)};
}

bool Lowering::starts_with_shape(const Value* integers, const Value* tensor, Index count) const {
  const Derived* derived = find_in(derived_, integers);
  if (derived == nullptr || derived->length < count) return false;
  const Node& node = *derived->node;
  if (node.op() == "Shape") return node.input(0) == tensor && node.get_int("start", 0) == 0;
  const bool keeps_start =
      node.op() == "Concat" || node.op() == "Cast" ||
      (node.op() == "Slice" && constant_integers(node, 1, "starts") == Integers{0});
  return keeps_start && starts_with_shape(node.input(0), tensor, count);
}

Integers Lowering::constant_integers(const Node& node, std::size_t index,
                                     const std::string& attribute,
                                     const Integers& otherwise) const {
  if (!node.input(index)) return node.get_ints(attribute, otherwise);
  const std::span<const std::int64_t> values = integers(node.input(index));
  return {values.begin(), values.end()};
}

}  // namespace ferry::cpu
