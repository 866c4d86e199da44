#include "passes/quantize/dynamic_writer.h"

#include "cpu/kernels/int8/rows.h"
#include "ir/builder.h"

namespace ferry::passes::quantization {
namespace {

/// As MatMulInteger takes them: a row for each term.
Tensor with_channels_last(const Layer& layer, const Tensor& weights) {
  if (layer.axis == 1) return weights;
  Tensor turned(ElementType::int8, {weights.shape()[1], weights.shape()[0]});
  const std::span<const std::int8_t> from = weights.values<std::int8_t>();
  std::int8_t* to = turned.values<std::int8_t>().data();
  for (std::size_t term = 0; term < layer.depth; ++term) {
    for (std::size_t c = 0; c < layer.channels; ++c) *to++ = from[layer.weight_index(c, term)];
  }
  return turned;
}

Tensor column_sums(const Tensor& weights, std::vector<float> scales) {
  std::vector<std::int64_t> sums(scales.size());
  const std::span<const std::int8_t> values = weights.values<std::int8_t>();
  for (std::size_t first = 0; first < values.size(); first += sums.size()) {
    for (std::size_t c = 0; c < sums.size(); ++c) sums[c] += values[first + c];
  }
  for (std::size_t c = 0; c < sums.size(); ++c) scales[c] *= static_cast<float>(sums[c]);
  return tensor_of(scales);
}

}  // namespace

Value* DynamicWriter::reduce_rows(Node& before, std::string_view op, Value* input) {
  constexpr int axes_as_input_since = 18;
  if (rewriter_.opset() < axes_as_input_since)
    return rewriter_.add(before, op, {input}, {{"axes", ir::Ints{-1}}});
  return rewriter_.add(before, op, {input, rewriter_.constant_ints(before, {-1})});
}

/// What DynamicQuantizeLinear does for a whole tensor. As there, 0 is exact: most of a GELU's
/// results are next to it, and would otherwise all be off in one direction.
DynamicWriter::Rows DynamicWriter::quantize_rows(Node& reader) {
  const auto add = [&](std::string_view op, Value* a, Value* b) {
    return rewriter_.add(reader, op, {a, b});
  };
  const auto number = [&](auto value) { return rewriter_.constant(reader, scalar_of(value)); };
  Value* input = reader.input(0);
  if (reader.is("Conv")) input = rewriter_.add(reader, "Flatten", {input});
  Value* low = add("Min", reduce_rows(reader, "ReduceMin", input), number(0.0F));
  Value* high = add("Max", reduce_rows(reader, "ReduceMax", input), number(cpu::least_row_range));
  Value* step = add("Div", add("Sub", high, low), number(255.0F));
  Value* first = rewriter_.add(reader, "Round", {add("Div", low, step)});
  Value* steps = add("Sub", add("Div", input, step), first);
  return {rewriter_.add(reader, "QuantizeLinear", {steps, number(1.0F), number(std::uint8_t{0})}),
          step, add("Mul", first, step)};
}

void DynamicWriter::write(const Layer& layer, const RoundedWeights& rounded) {
  writer_.set_float_bias(layer, rounded);
  Node& node = writer_.twin(*layer.node);
  const auto add = [&](std::string_view op, Value* a, Value* b) {
    return rewriter_.add(node, op, {a, b});
  };
  Rows& rows = quantized_inputs_[{node.input(0), &node.graph()}];
  if (!rows.bytes) rows = quantize_rows(node);
  const Tensor weights = with_channels_last(layer, rounded.values);
  const auto stored = writer_.store_for_kernel(layer, weights, rounded.scales, true);
  Value* sums = rewriter_.add(node, "MatMulInteger",
                              {rows.bytes, stored.values, rows.bytes->producer()->input(2),
                               writer_.zero_points(layer, stored)});
  ir::Builder::set_name(*sums->producer(), node.name());
  ir::Builder::set_name(node, "");
  Value* result = add("Mul", writer_.to_float(node, sums), add("Mul", rows.step, stored.scales));
  Value* weight_sums =
      writer_.constant(*layer.weight, "_sums", column_sums(weights, rounded.scales));
  result = add("Add", result, add("Mul", rows.low, weight_sums));
  if (node.input(2)) result = add("Add", result, node.input(2));
  if (node.is("Conv")) {
    ir::Ints shape(rounded.values.shape().size(), 1);
    shape[0] = -1;
    shape[1] = std::ssize(rounded.scales);
    result = add("Reshape", result, rewriter_.constant_ints(node, shape));
  }
  rewriter_.replace(*node.output(), *result);
}

}  // namespace ferry::passes::quantization
