#include <map>

#include "passes/quantize/weight_writer.h"
#include "passes/quantize/write.h"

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

class DynamicWriter {
 public:
  explicit DynamicWriter(const Module& module) : writer_(module), rewriter_(writer_.rewriter()) {}

  Module write(const std::vector<Layer>& layers, const Calibration& calibration) && {
    for (const Layer& layer : layers) {
      const RoundedWeights& rounded = calibration.weights.at(layer.node).rounded;
      if (layer.kind == Layer::Kind::product) write_product(layer, rounded);
      if (layer.kind == Layer::Kind::convolution) write_convolution(layer, rounded);
      if (layer.kind == Layer::Kind::table) write_table(layer, rounded);
    }
    return std::move(writer_).finish();
  }

 private:
  Value* to_float(Node& before, Value* integers) {
    const auto type = static_cast<std::int64_t>(ElementType::float32);
    return rewriter_.add(before, "Cast", {integers}, {{"to", type}});
  }

  /// In the pattern that ONNX Runtime fuses into one kernel.
  void write_product(const Layer& layer, const RoundedWeights& rounded) {
    writer_.set_float_bias(layer, rounded);
    Node& node = writer_.twin(*layer.node);
    Node*& input = quantized_inputs_[{node.input(0), &node.graph()}];
    if (!input)
      input = &rewriter_.add_node(node, "", "DynamicQuantizeLinear", {node.input(0)}, {}, 3);
    const auto stored = writer_.store_for_kernel(layer, with_channels_last(layer, rounded.values),
                                                 rounded.scales, true);
    Value* sums = rewriter_.add(
        node, "MatMulInteger",
        {input->output(0), stored.values, input->output(2), writer_.zero_points(layer, stored)});
    Value* scales = rewriter_.add(node, "Mul", {input->output(1), stored.scales});
    Value* result = rewriter_.add(node, "Mul", {to_float(node, sums), scales});
    if (node.input(2)) result = rewriter_.add(node, "Add", {result, node.input(2)});
    rewriter_.replace(*node.output(), *result);
  }

  /// With a scale for each row, in a shape that broadcasts over it.
  WeightWriter::Stored store_rows(const Layer& layer, const RoundedWeights& rounded) {
    Shape shape(rounded.values.shape().size(), 1);
    shape[0] = std::ssize(rounded.scales);
    return writer_.store(layer, rounded.values, tensor_of(rounded.scales, shape), true);
  }

  /// ConvInteger is slower than float, so only the file shrinks: runtimes dequantize it on load.
  void write_convolution(const Layer& layer, const RoundedWeights& rounded) {
    Node& node = writer_.twin(*layer.node);
    const WeightWriter::Stored stored = store_rows(layer, rounded);
    rewriter_.set_input(node, 1,
                        rewriter_.add(node, "Mul", {to_float(node, stored.values), stored.scales}));
    writer_.set_float_bias(layer, rounded);
  }

  void write_table(const Layer& layer, const RoundedWeights& rounded) {
    Node& node = writer_.twin(*layer.node);
    const WeightWriter::Stored stored = store_rows(layer, rounded);
    Value* rows = rewriter_.add(node, "Gather", {stored.values, node.input(1)});
    Value* scales = rewriter_.add(node, "Gather", {stored.scales, node.input(1)});
    rewriter_.replace_with(node, "Mul", {to_float(node, rows), scales});
  }

  WeightWriter writer_;
  ir::Rewriter& rewriter_;
  std::map<std::pair<const Value*, const ir::Graph*>, Node*> quantized_inputs_;
};

}  // namespace

Module write_dynamic(const Module& module, const std::vector<Layer>& layers,
                     const Calibration& calibration) {
  return DynamicWriter(module).write(layers, calibration);
}

}  // namespace ferry::passes::quantization
