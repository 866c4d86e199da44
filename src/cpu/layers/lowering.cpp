#include "cpu/layers/lowering.h"

#include <string_view>

namespace ferry::cpu {
namespace {

/// The layout in which an operator needs its inputs.
enum class Need { planes, rows, as_its_result, any };

struct Operator {
  Lowerer* lower;
  Need need;
};

const Operator* find_operator(const Node& node) {
  using enum Need;
  static const std::map<std::string_view, Operator> table = {
      {"Add", {lower_arithmetic, as_its_result}},
      {"AveragePool", {lower_pool, planes}},
      {"BatchNormalization", {lower_batch_normalization, planes}},
      {"Clip", {lower_activation, as_its_result}},
      {"Concat", {lower_concat, any}},
      {"Conv", {lower_conv, planes}},
      {"ConvTranspose", {lower_conv_transpose, planes}},
      {"DequantizeLinear", {lower_dequantize, as_its_result}},
      {"Div", {lower_arithmetic, as_its_result}},
      {"Flatten", {lower_flatten, any}},
      {"Gather", {lower_gather, any}},
      {"Gelu", {lower_activation, as_its_result}},
      {"Gemm", {lower_gemm, rows}},
      {"GlobalAveragePool", {lower_global_average, planes}},
      {"HardSigmoid", {lower_activation, as_its_result}},
      {"HardSwish", {lower_activation, as_its_result}},
      {"LayerNormalization", {lower_layer_normalization, rows}},
      {"LeakyRelu", {lower_activation, as_its_result}},
      {"MatMul", {lower_gemm, rows}},
      {"MaxPool", {lower_pool, planes}},
      {"Mul", {lower_arithmetic, as_its_result}},
      {"PRelu", {lower_arithmetic, as_its_result}},
      {"QuantizeLinear", {lower_quantize, as_its_result}},
      {"ReduceMean", {lower_global_average, planes}},
      {"Relu", {lower_activation, as_its_result}},
      {"Reshape", {lower_reshape, any}},
      {"Resize", {lower_resize, planes}},
      {"Shape", {lower_shape, any}},
      {"Sigmoid", {lower_activation, as_its_result}},
      {"Slice", {lower_slice, as_its_result}},
      {"Squeeze", {lower_squeeze, any}},
      {"Sub", {lower_arithmetic, as_its_result}},
      {"Tanh", {lower_activation, as_its_result}},
      {"Transpose", {lower_transpose, any}},
      {"Unsqueeze", {lower_squeeze, any}},
      // rewrite/ makes these.
      {"ferry.Attention", {lower_attention, rows}},
      {"ferry.Part", {lower_part, as_its_result}},
  };
  const auto found = table.find(node.op);
  if (found == table.end() || node.input(0) == no_value || node.outputs.empty()) return nullptr;
  return node.outputs[0] != no_value ? &found->second : nullptr;
}

template <typename Map>
const typename Map::mapped_type* find_in(const Map& map, ValueId id) {
  const auto found = map.find(id);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace

Lowering::Lowering(const Graph& graph)
    : graph_(graph), uses_(graph.count_uses()), wanted_(graph.values.size()) {
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Operator* found = find_operator(*node);
    if (found == nullptr || found->need == Need::any) continue;
    std::optional<Layout> layout = wanted_[node->outputs[0]];
    if (found->need == Need::planes) layout = Layout::planes;
    if (found->need == Need::rows) layout = Layout::rows;
    for (const ValueId input : node->inputs) {
      if (input != no_value && layout) wanted_[input] = layout;
    }
  }
}

OrDeclined<Lowered> Lowering::lower(const Node& node) {
  const Declined unknown{"ferry has no kernel for this operator"};
  if (node.input(0) == no_value || node.outputs.empty()) return unknown;
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if ((node.outputs[i] != no_value) == (i == 0)) continue;
    if (find_operator(node) == nullptr) return unknown;
    return Declined{"it has a second output, such as indices or statistics"};
  }
  if (node.op == "DequantizeLinear" && value(node.inputs[0]).constant != nullptr) {
    return remember_constant(node);
  }
  const Operator* found = find_operator(node);
  OrDeclined<Lowered> lowered = found != nullptr ? found->lower(node, *this) : unknown;
  if (const std::optional<IntegersForm> form = integers_form(node.input(0)); !lowered && form) {
    lowered = lower_sizes(node, *this, *form);
  }
  if (!lowered) return lowered;
  derived_[node.outputs[0]] = {lowered->output_rank, lowered->layout, lowered->length, &node};
  if (const auto quantization = lowered->layer ? lowered->layer->dequantizes() : std::nullopt) {
    dequantized_[node.outputs[0]] = {node.inputs[0], *quantization};
  }
  return lowered;
}

OrDeclined<Lowered> Lowering::remember_constant(const Node& dequantize) {
  // It must go with its reader, into one region. ONNX Runtime makes a copy for each reader.
  OrDeclined<QuantizedConstant> constant = QuantizedConstant::read(graph_, dequantize);
  if (!constant) return constant.declined();
  if (uses_[dequantize.outputs[0]] != 1) return Declined{"several nodes read its weights"};
  quantized_constants_.emplace(dequantize.outputs[0], *std::move(constant));
  return Lowered{};
}

const Value& Lowering::value(ValueId id) const {
  const QuantizedConstant* constant = quantized_constant(id);
  return constant != nullptr ? constant->integers() : graph_.values[id];
}

std::optional<int> Lowering::rank(ValueId id, std::optional<int> implied) const {
  if (id == no_value || value(id).type != Value::Type::float32 || value(id).constant != nullptr) {
    return std::nullopt;
  }
  const std::optional<int> known =
      derived_.contains(id) || value(id).shape ? known_rank(id) : implied;
  if (!known || *known < 2 || *known > 4 || (implied && known != implied)) return std::nullopt;
  return known;
}

std::optional<int> Lowering::any_rank(ValueId id) const {
  return id == no_value || value(id).constant != nullptr ? std::nullopt : operand_rank(id);
}

std::optional<int> Lowering::byte_rank(ValueId id) const {
  if (id == no_value || !value(id).holds_bytes() || value(id).constant != nullptr) {
    return std::nullopt;
  }
  return known_rank(id);
}

std::optional<int> Lowering::operand_rank(ValueId id) const {
  if (id == no_value || graph_.values[id].type != Value::Type::float32 ||
      quantized_constants_.contains(id)) {
    return std::nullopt;
  }
  return known_rank(id);
}

std::optional<int> Lowering::known_rank(ValueId id) const {
  if (const Derived* derived = find_in(derived_, id)) return derived->rank;
  const auto& shape = value(id).shape;
  if (!shape || shape->empty() || std::ssize(*shape) > most_axes) return std::nullopt;
  return shape->size();
}

Declined Lowering::unsuitable(ValueId id) const {
  if (id == no_value) return {"an input is left out"};
  if (value(id).constant != nullptr) return {"its input is a constant"};
  if (value(id).type != Value::Type::float32) return {"its input is not float32"};
  const std::optional<int> rank = known_rank(id);
  if (!rank && !value(id).shape) return {"its input's rank is not known"};
  return {"its input has a rank of " + std::to_string(rank ? *rank : std::ssize(*value(id).shape))};
}

Layout Lowering::layout(ValueId id) const {
  const int rank = known_rank(id).value_or(4);
  if (rank < 3 || rank > 4) return Layout::rows;
  const Derived* derived = find_in(derived_, id);
  return derived != nullptr ? derived->layout : wanted_[id].value_or(Layout::planes);
}

const QuantizedConstant* Lowering::quantized_constant(ValueId id) const {
  return find_in(quantized_constants_, id);
}

const Lowering::Dequantized* Lowering::dequantized(ValueId id) const {
  return find_in(dequantized_, id);
}

std::span<const float> Lowering::floats(ValueId id) const {
  if (id == no_value) return {};
  if (const QuantizedConstant* constant = quantized_constant(id)) return constant->floats();
  return value(id).elements<float>(Value::Type::float32);
}

std::span<const std::int64_t> Lowering::integers(ValueId id) const {
  if (id == no_value) return {};
  return value(id).elements<std::int64_t>(Value::Type::int64);
}

std::optional<IntegersForm> Lowering::integers_form(ValueId id) const {
  if (id == no_value || value(id).type != Value::Type::int64) return std::nullopt;
  if (const Derived* derived = find_in(derived_, id)) {
    return IntegersForm{derived->rank, derived->length.value_or(1)};
  }
  const auto& shape = value(id).shape;
  if (!shape || shape->size() > 1) return std::nullopt;
  const Index length = shape->empty() ? 1 : shape->front();
  if (length < 1 || length > most_integers) return std::nullopt;
  return IntegersForm{static_cast<int>(shape->size()), length};
}

std::optional<IntegersInput> Lowering::integers_input(const Node& node, std::size_t index,
                                                      const std::string& attribute) const {
  if (Integers stated = constant_integers(node, index, attribute); !stated.empty()) {
    return IntegersInput{std::ssize(stated), no_value, std::move(stated)};
  }
  const std::optional<IntegersForm> form = integers_form(node.input(index));
  if (!form || form->rank != 1) return std::nullopt;
  return IntegersInput{form->length, node.input(index)};
}

bool Lowering::starts_with_shape(ValueId integers, ValueId tensor, Index count) const {
  const Derived* derived = find_in(derived_, integers);
  if (derived == nullptr || derived->length < count) return false;
  const Node& node = *derived->node;
  if (node.op == "Shape")
    return node.input(0) == tensor && node.attribute<std::int64_t>("start", 0) == 0;
  const bool keeps_start =
      node.op == "Concat" || node.op == "Cast" ||
      (node.op == "Slice" && constant_integers(node, 1, "starts") == Integers{0});
  return keeps_start && starts_with_shape(node.input(0), tensor, count);
}

Integers Lowering::constant_integers(const Node& node, std::size_t index,
                                     const std::string& attribute,
                                     const Integers& otherwise) const {
  if (node.input(index) == no_value) return node.attribute(attribute, otherwise);
  const std::span<const std::int64_t> values = integers(node.input(index));
  return {values.begin(), values.end()};
}

}  // namespace ferry::cpu
