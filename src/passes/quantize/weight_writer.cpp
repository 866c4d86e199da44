#include "passes/quantize/weight_writer.h"

#include <algorithm>
#include <utility>

#include "analysis/shapes.h"
#include "ir/builder.h"
#include "ir/tensors.h"

namespace ferry::passes::quantization {
namespace {

Tensor shifted_to_uint8(const Tensor& tensor) {
  Tensor shifted(ElementType::uint8, tensor.shape());
  std::ranges::transform(tensor.values<std::int8_t>(), shifted.values<std::uint8_t>().begin(),
                         [](std::int8_t x) { return static_cast<std::uint8_t>(x + 128); });
  return shifted;
}

}  // namespace

Node& twin_of(Module& clone, const Node& original) {
  // A recurrent node may leave its first output out.
  const Value* output = *std::ranges::find_if(original.outputs(), std::identity());
  return *ir::Builder::twin(clone, *output).producer();
}

Value& WeightWriter::twin(const Value& original) { return ir::Builder::twin(copy_, original); }

Value* WeightWriter::constant(const Value& owner, std::string_view suffix, Tensor tensor) {
  const std::string name = owner.name() + std::string(suffix);
  return rewriter_.constant(*twin(owner).graph().first(), std::move(tensor), name);
}

WeightWriter::Stored WeightWriter::store(const Layer& layer, Tensor values, Tensor scales,
                                         bool may_share) {
  std::vector<Shared>& earlier = shared_[layer.weight];
  for (const Shared& other : earlier) {
    if (may_share && ir::identical(other.values, values) && ir::identical(other.scales, scales)) {
      return other.stored;
    }
  }
  const Stored stored = {constant(*layer.weight, "_quantized", values),
                         constant(*layer.weight, "_scale", scales)};
  if (may_share) earlier.push_back({std::move(values), std::move(scales), stored});
  return stored;
}

WeightWriter::Stored WeightWriter::store_for_kernel(const Layer& layer, Tensor values,
                                                    const std::vector<float>& scales,
                                                    bool may_share) {
  if (!may_share || !layer.shares_weight) {
    return store(layer, std::move(values), tensor_of(scales), false);
  }
  return store(layer, shifted_to_uint8(values), tensor_of(scales), true);
}

Value* WeightWriter::zero_points(const Layer& layer, const Stored& stored) {
  const Tensor zeros = tensor_of(std::vector<std::int8_t>(layer.channels));
  const bool is_shifted = stored.values->type() == ElementType::uint8;
  return constant(*layer.weight, "_zero_point", is_shifted ? shifted_to_uint8(zeros) : zeros);
}

WeightWriter::Stored WeightWriter::store_to_broadcast(const Layer& layer,
                                                      const RoundedWeights& rounded) {
  Shape shape = rounded.values.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (layer.kind == Layer::Kind::recurrent ? axis > 1 : std::cmp_not_equal(axis, layer.axis))
      shape[axis] = 1;
  }
  return store(layer, rounded.values, tensor_of(rounded.scales, shape), true);
}

Value* WeightWriter::to_float(Node& before, Value* integers) {
  const auto type = static_cast<std::int64_t>(ElementType::float32);
  return rewriter_.add(before, "Cast", {integers}, {{"to", type}});
}

void WeightWriter::store_only(const Layer& layer, const RoundedWeights& rounded) {
  Node& node = twin(*layer.node);
  const Stored stored = store_to_broadcast(layer, rounded);
  if (layer.kind == Layer::Kind::table) {
    Value* rows = rewriter_.add(node, "Gather", {stored.values, node.input(1)});
    Value* scales = rewriter_.add(node, "Gather", {stored.scales, node.input(1)});
    return rewriter_.replace_with(node, "Mul", {to_float(node, rows), scales});
  }
  const auto dequantize = [&](std::size_t input, const Stored& from) {
    rewriter_.set_input(node, input,
                        rewriter_.add(node, "Mul", {to_float(node, from.values), from.scales}));
  };
  dequantize(1, stored);
  set_float_bias(layer, rounded);
  if (layer.kind != Layer::Kind::recurrent) return;
  const Layer state = layer_of(*layer.node, 2);
  dequantize(2, store_to_broadcast(state, round_to_nearest(state, {})));
}

void WeightWriter::set_float_bias(const Layer& layer, const RoundedWeights& rounded) {
  if (!layer.bias) return;
  rewriter_.set_input(twin(*layer.node), 2,
                      constant(*layer.node->input(2), "_corrected", tensor_of(rounded.bias)));
}

Module WeightWriter::finish() && {
  analysis::infer_shapes(copy_);
  analysis::declare_shapes(copy_);
  return std::move(copy_);
}

}  // namespace ferry::passes::quantization
