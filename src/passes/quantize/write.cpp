#include "passes/quantize/write.h"

#include <cmath>
#include <limits>

#include "passes/quantize/dynamic_writer.h"
#include "passes/quantize/operators.h"

namespace ferry::passes::quantization {
namespace {

/// Between a DequantizeLinear and a QuantizeLinear, ONNX Runtime gives a layer's float weights one
/// int8 scale for them all, and turns an average pool with dilations into a node that is not valid.
bool suffers_from_fusing(const Node& node) {
  if (node.is("AveragePool")) return node.attribute("dilations") != nullptr;
  const bool is_layer = node.is("Conv") || node.is("ConvTranspose") || node.is("Gemm") ||
                        (node.is("MatMul") && node.input(0)->rank() == 2);
  return is_layer && node.constant_input(1);
}

class ModelWriter {
 public:
  ModelWriter(const Module& module, const Placement& placement, const Calibration& calibration,
              const Settings& settings)
      : module_(module),
        placement_(placement),
        calibration_(calibration),
        is_symmetric_(settings.is_symmetric()),
        writer_(module),
        rewriter_(writer_.rewriter()) {}

  Module write(const std::vector<Layer>& layers) && {
    for (const Layer& layer : static_layers(layers)) quantize_weights(layer);
    for (const Value* input : module_.graph().inputs()) quantize_activation(input);
    for (const Node* node : module_.graph().nodes()) {
      keep_from_fusing(*node);
      for (const Value* output : node->outputs()) quantize_activation(output);
    }
    DynamicWriter dynamic(writer_);
    for (const Layer& layer : layers) {
      const RoundedWeights& rounded = calibration_.weights.at(layer.node).rounded;
      if (layer.is_weight_only) writer_.store_only(layer, rounded);
      if (layer.is_dynamic) dynamic.write(layer, rounded);
    }
    return std::move(writer_).finish();
  }

 private:
  const QuantParams& grid_of(const Value* value) const {
    return calibration_.activations.at(placement_.quantized.at(value)).grid;
  }

  Value* dequantize(const Value& original, Node& before, const std::vector<Value*>& inputs,
                    std::vector<ir::Attribute> attributes = {}) {
    Value* result = rewriter_.add(before, "DequantizeLinear", inputs, std::move(attributes));
    rewriter_.rename(*result, original.name() + "_dequantized");
    return result;
  }

  void quantize_weights(const Layer& layer) {
    const RoundedWeights& rounded = calibration_.weights.at(layer.node).rounded;
    Node& node = writer_.twin(*layer.node);
    const auto stored =
        writer_.store_for_kernel(layer, rounded.values, rounded.scales, !is_symmetric_);
    const std::vector inputs = {stored.values, stored.scales, writer_.zero_points(layer, stored)};
    rewriter_.set_input(
        node, 1, dequantize(*layer.weight, node, inputs, {{"axis", std::int64_t{layer.axis}}}));
    if (is_symmetric_) return writer_.set_float_bias(layer, rounded);
    if (!layer.bias) return;

    std::vector<float> scales(layer.channels);
    std::vector<std::int32_t> steps(layer.channels);
    for (std::size_t c = 0; c < layer.channels; ++c) {
      constexpr double most = std::numeric_limits<std::int32_t>::max();
      scales[c] = grid_of(layer.input).scale * rounded.scales[c];
      steps[c] = static_cast<std::int32_t>(
          std::rint(std::clamp(double{rounded.bias[c]} / scales[c], -most, most)));
    }
    const Value& bias = *layer.node->input(2);
    rewriter_.set_input(node, 2,
                        dequantize(bias, node,
                                   {writer_.constant(bias, "_quantized", tensor_of(steps)),
                                    writer_.constant(bias, "_scale", tensor_of(scales))},
                                   {{"axis", std::int64_t{0}}}));
  }

  void quantize_activation(const Value* original) {
    if (!placement_.quantized.contains(original)) return;
    Value& value = writer_.twin(*original);
    const std::vector<ir::Use> uses = value.uses();
    Node& before = value.producer() ? *value.producer()->next() : *value.graph().first();
    const bool is_implied = placement_.implied.contains(original->producer());

    const QuantParams& grid = grid_of(original);
    Value* scale = writer_.constant(*original, "_scale", scalar_of(grid.scale));
    Value* zero = writer_.constant(*original, "_zero_point",
                                   is_symmetric_ ? scalar_of<std::int8_t>(0)
                                                 : scalar_of(static_cast<std::uint8_t>(grid.zero)));
    Value* source = is_implied ? value.producer()->input(0) : &value;
    Value* steps = rewriter_.add(before, "QuantizeLinear", {source, scale, zero});
    rewriter_.rename(*steps, original->name() + "_quantized");
    Value* result = dequantize(*original, before, {steps, scale, zero});

    std::unordered_set<std::uint32_t> int8_users;
    for (const ir::Use& use : original->uses()) {
      if (placement_.int8_nodes.contains(use.node)) int8_users.insert(use.node->id());
    }
    for (const ir::Use& use : uses) {
      if (placement_.made_in_int8.contains(original) || int8_users.contains(use.node->id())) {
        rewriter_.set_input(*use.node, use.index, result);
      }
    }
  }

  /// A Clip that changes nothing hides the DequantizeLinear before a node that must stay float.
  void keep_from_fusing(const Node& original) {
    if (!suffers_from_fusing(original) || placement_.int8_nodes.contains(&original)) return;
    const Value* source = original.input(0);
    while (!placement_.made_in_int8.contains(source)) {
      if (!source->producer() || !moves_elements(*source->producer())) return;
      source = source->producer()->input(0);
    }
    const Range range = grid_of(source).range();
    const auto bound = [&](const char* suffix, double number) {
      return writer_.constant(*source, suffix, scalar_of(static_cast<float>(number)));
    };
    Node& node = writer_.twin(original);
    const std::vector inputs = {node.input(0), bound("_low", range.low),
                                bound("_high", range.high)};
    rewriter_.set_input(node, 0, rewriter_.add(node, "Clip", inputs));
  }

  const Module& module_;
  const Placement& placement_;
  const Calibration& calibration_;
  bool is_symmetric_;
  WeightWriter writer_;
  ir::Rewriter& rewriter_;
};

}  // namespace

Module write_int8(const Module& module, const std::vector<Layer>& layers,
                  const Placement& placement, const Calibration& calibration,
                  const Settings& settings) {
  return ModelWriter(module, placement, calibration, settings).write(layers);
}

}  // namespace ferry::passes::quantization
