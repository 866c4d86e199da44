#include "cpu/layers/lowering.h"

#include <string_view>

#include "cpu/layers/int8/convert.h"

namespace ferry::cpu {
namespace {

const std::map<std::string_view, Lowerer*>& lowerers() {
  static const std::map<std::string_view, Lowerer*> table = {
      {"Add", lower_arithmetic},
      {"AveragePool", lower_pool},
      {"BatchNormalization", lower_batch_normalization},
      {"Clip", lower_activation},
      {"Concat", lower_concat},
      {"Conv", lower_conv},
      {"DequantizeLinear", lower_dequantize},
      {"Div", lower_arithmetic},
      {"Flatten", lower_flatten},
      {"Gemm", lower_gemm},
      {"GlobalAveragePool", lower_global_average},
      {"HardSigmoid", lower_activation},
      {"HardSwish", lower_activation},
      {"LeakyRelu", lower_activation},
      {"MatMul", lower_gemm},
      {"MaxPool", lower_pool},
      {"Mul", lower_arithmetic},
      {"PRelu", lower_arithmetic},
      {"QuantizeLinear", lower_quantize},
      {"ReduceMean", lower_global_average},
      {"Relu", lower_activation},
      {"Reshape", lower_flatten},
      {"Sigmoid", lower_activation},
      {"Slice", lower_slice},
      {"Sub", lower_arithmetic},
      {"Tanh", lower_activation},
  };
  return table;
}

template <typename Map>
const typename Map::mapped_type* find_in(const Map& map, ValueId id) {
  const auto found = map.find(id);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace

std::optional<Lowered> Lowering::lower(const Node& node) {
  const auto found = lowerers().find(node.op);
  if (found == lowerers().end() || node.inputs.empty() || node.outputs.empty()) return std::nullopt;
  // No layer has a second output, such as MaxPool's indices.
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if ((node.outputs[i] != no_value) != (i == 0)) return std::nullopt;
  }
  if (node.inputs[0] == no_value) return std::nullopt;
  if (node.op == "DequantizeLinear" && value(node.inputs[0]).constant != nullptr) {
    return remember_constant(node);
  }
  std::optional<Lowered> lowered = found->second(node, *this);
  if (!lowered) return std::nullopt;
  derived_ranks_[node.outputs[0]] = lowered->output_rank;
  if (const auto* layer = dynamic_cast<const Dequantize*>(lowered->layer.get())) {
    dequantized_[node.outputs[0]] = {node.inputs[0], layer->quantization()};
  }
  return lowered;
}

std::optional<Lowered> Lowering::remember_constant(const Node& dequantize) {
  // It must go with its reader, into one region. ONNX Runtime makes a copy for each reader.
  std::optional<QuantizedConstant> constant = QuantizedConstant::read(graph_, dequantize);
  if (!constant || uses_[dequantize.outputs[0]] != 1) return std::nullopt;
  quantized_constants_.emplace(dequantize.outputs[0], *std::move(constant));
  return Lowered{};
}

void Lowering::forget_nodes() {
  derived_ranks_.clear();
  quantized_constants_.clear();
  dequantized_.clear();
}

const Value& Lowering::value(ValueId id) const {
  const QuantizedConstant* constant = quantized_constant(id);
  return constant != nullptr ? constant->integers() : graph_.values[id];
}

std::optional<int> Lowering::rank(ValueId id, std::optional<int> implied) const {
  if (id == no_value || value(id).type != Value::Type::float32) return std::nullopt;
  return known_rank(id, implied);
}

std::optional<int> Lowering::byte_rank(ValueId id) const {
  if (id == no_value || !value(id).holds_bytes()) return std::nullopt;
  return known_rank(id, std::nullopt);
}

std::optional<int> Lowering::known_rank(ValueId id, std::optional<int> implied) const {
  const Value& tensor = value(id);
  if (tensor.constant != nullptr) return std::nullopt;
  if (layout_ == Layout::rows) return 2;
  std::optional<int> known = implied;
  if (tensor.shape) known = tensor.shape->size();
  if (const int* derived = find_in(derived_ranks_, id)) known = *derived;
  if (!known || *known < 2 || *known > 4 || (implied && known != implied)) return std::nullopt;
  return known;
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

bool multiplies_rows(const Graph& graph, const Node& node) {
  if (node.op != "MatMul" || node.input(0) == no_value) return false;
  const auto& shape = graph.values[node.input(0)].shape;
  constexpr std::size_t most_axes = 8;
  return shape && shape->size() > 2 && shape->size() <= most_axes;
}

Dims dims_of(std::span<const std::int64_t> shape) {
  return {shape[0], shape.size() == 4 ? shape[2] : 1, shape.size() > 2 ? shape.back() : 1,
          shape[1]};
}

std::vector<std::int64_t> shape_of(const Dims& dims, int rank) {
  if (rank == 2) return {dims.n, dims.c};
  if (rank == 3) return {dims.n, dims.c, dims.w};
  return {dims.n, dims.c, dims.h, dims.w};
}

}  // namespace ferry::cpu
