#include "cpu/layers/lowering.h"

#include <functional>
#include <numeric>
#include <string_view>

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

template <typename T>
std::span<const T> elements(const Value& value, Value::Type type) {
  if (value.constant == nullptr || value.type != type || !value.shape) return {};
  const std::size_t count =
      std::reduce(value.shape->begin(), value.shape->end(), std::int64_t{1}, std::multiplies());
  return {static_cast<const T*>(value.constant), count};
}

}  // namespace

std::optional<Lowered> Lowering::lower(const Node& node) {
  const auto found = lowerers().find(node.op);
  if (found == lowerers().end() || node.inputs.empty() || node.outputs.empty()) return std::nullopt;
  // No layer has a second output, such as MaxPool's indices.
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if ((node.outputs[i] != no_value) != (i == 0)) return std::nullopt;
  }
  std::optional<Lowered> lowered = found->second(node, *this);
  if (lowered) derived_ranks_[node.outputs[0]] = lowered->output_rank;
  return lowered;
}

std::optional<int> Lowering::rank(ValueId id, std::optional<int> implied) const {
  if (id == no_value) return std::nullopt;
  const Value& tensor = value(id);
  if (tensor.type != Value::Type::float32 || tensor.constant != nullptr) return std::nullopt;
  std::optional<int> known = implied;
  if (tensor.shape) known = tensor.shape->size();
  if (const auto found = derived_ranks_.find(id); found != derived_ranks_.end()) {
    known = found->second;
  }
  if (!known || *known < 2 || *known > 4 || (implied && known != implied)) return std::nullopt;
  return known;
}

std::span<const float> Lowering::floats(ValueId id) const {
  if (id == no_value) return {};
  return elements<float>(value(id), Value::Type::float32);
}

std::span<const std::int64_t> Lowering::integers(ValueId id) const {
  if (id == no_value) return {};
  return elements<std::int64_t>(value(id), Value::Type::int64);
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
