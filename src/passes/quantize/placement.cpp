#include "passes/quantize/placement.h"

#include <ranges>

#include "passes/quantize/operators.h"

namespace ferry::passes::quantization {
namespace {

bool has_int8_form(const Node& node) {
  return (moves_elements(node) || computes_in_int8(node)) &&
         std::ranges::all_of(data_inputs(node), is_activation) &&
         std::ranges::all_of(node.outputs(), is_activation);
}

class Placer {
 public:
  Placer(const Module& module, const std::vector<Layer>& layers, const ValueSet& mixed,
         const Settings& settings)
      : nodes_(module.graph().nodes()),
        mixed_(mixed),
        settings_(settings),
        exposed_(find_exposed(module)) {
    for (const Layer& layer : static_layers(layers)) {
      layers_.insert(layer.node);
      placement_.int8_nodes.insert(layer.node);
      placement_.quantized[layer.input] = layer.input;
      wanted_.insert(layer.input);
    }
    for (const Node* node : nodes_ | std::views::reverse) look_back_through(*node);
  }

  Placement place() && {
    const Form form = settings_.form;
    for (const Node* node : nodes_) {
      if (form == Form::whole_regions) extend_region(*node);
      if (form == Form::tensorrt) place_for_tensorrt(*node);
      passed_.insert(node);
    }
    return std::move(placement_);
  }

 private:
  /// An engine that fuses activations rounds only after them, and after gates.
  bool may_be_int8(const Node& node) const {
    if (!has_int8_form(node)) return false;
    return !settings_.fuses_activations ||
           (!node.is("Sigmoid") &&
            std::ranges::none_of(data_inputs(node), [](const Value* x) { return is_gated(*x); }) &&
            !node.is("Mul"));
  }

  void look_back_through(const Node& node) {
    const auto has_output_in = [&](const ValueSet& set) {
      return std::ranges::any_of(node.outputs(), [&](const Value* v) { return set.contains(v); });
    };
    if (may_be_int8(node) && has_output_in(wanted_) && !has_output_in(mixed_) &&
        !has_output_in(exposed_)) {
      for (const Value* input : data_inputs(node)) wanted_.insert(input);
    }
    if (node.is("Conv") || node.is("ConvTranspose") || node.is("Gemm") || node.is("MatMul") ||
        has_output_in(feeds_layer_)) {
      feeds_layer_.insert(node.inputs().begin(), node.inputs().end());
      feeds_layer_.erase(nullptr);
    }
  }

  bool may_quantize(const Value* value) const {
    return !mixed_.contains(value) && !exposed_.contains(value) &&
           !(settings_.fuses_activations && is_gated(*value));
  }
  bool is_wanted(const Value* value) const { return wanted_.contains(value); }

  void make_in_int8(const Value& value, const Value& owner_of_grid) {
    placement_.quantized[&value] = &owner_of_grid;
    placement_.made_in_int8.insert(&value);
  }

  void quantize_result(const Node& node) {
    const Value& result = result_of(node);
    make_in_int8(result, result);
    if (&result != node.output()) placement_.implied.insert(result.producer());
  }

  /// The engine adds a shortcut to a layer's exact sums.
  bool is_last_addend(const Value& value) const {
    const Node* sum = value.only_user();
    if (!sum || !sum->is("Add") || !has_int8_form(*sum)) return false;
    const Node* other = sum->input(sum->input(0) == &value ? 1 : 0)->producer();
    return !other || passed_.contains(other);
  }

  void extend_region(const Node& node) {
    if (layers_.contains(&node)) {
      if (const Value* curved = after_curve(*node.output());
          settings_.fuses_activations && curved) {
        if (is_wanted(curved) && may_quantize(curved)) make_in_int8(*curved, *curved);
        return;
      }
      if (settings_.fuses_activations && is_last_addend(*node.output())) {
        unrounded_.insert(node.output());
        return;
      }
      // ONNX Runtime has int8 GEMMs with a float result, but no such convolution. What comes
      // after the last layers stays float all the same: nothing is left to average out its error.
      const Value* result = &result_of(node);
      const bool is_needed =
          settings_.rounds_every_result || is_wanted(result) ||
          (!settings_.fuses_activations && node.is("Conv") && feeds_layer_.contains(result));
      if (is_needed && may_quantize(result)) quantize_result(node);
      return;
    }
    const auto is_quantized = [&](const Value* v) {
      return placement_.quantized.contains(v) || unrounded_.contains(v);
    };
    if (!may_be_int8(node) || !std::ranges::all_of(data_inputs(node), is_quantized) ||
        !std::ranges::any_of(node.outputs(), [&](const Value* v) { return is_wanted(v); }) ||
        !std::ranges::all_of(node.outputs(), [&](const Value* v) { return may_quantize(v); })) {
      return;
    }
    placement_.int8_nodes.insert(&node);
    if (!moves_elements(node)) return quantize_result(node);
    const Value& owner = *placement_.quantized.at(node.input(0));
    for (const Value* output : node.outputs()) make_in_int8(*output, owner);
  }

  /// TensorRT fuses a layer with the Add and activation after it, so nothing may come between them.
  void place_for_tensorrt(const Node& node) {
    if (!has_int8_form(node) || !is_wanted(node.output())) return;
    const auto is_fused = [&](const Value* input) {
      return layers_.contains(input->producer()) && input->only_user() == &node;
    };
    const Value* input = nullptr;
    if (node.is("AveragePool") || node.is("GlobalAveragePool")) input = node.input(0);
    if (node.is("Add") && is_fused(node.input(1))) input = node.input(0);
    if (node.is("Add") && is_fused(node.input(0))) input = node.input(1);
    if (!input || !may_quantize(input) || !may_quantize(node.output())) return;
    placement_.int8_nodes.insert(&node);
    placement_.quantized[input] = input;
  }

  std::vector<Node*> nodes_;
  const ValueSet& mixed_;
  const Settings& settings_;
  ValueSet exposed_;
  std::unordered_set<const Node*> layers_;
  std::unordered_set<const Node*> passed_;
  ValueSet unrounded_;    // Layers' results that an int8 Add takes as they are.
  ValueSet wanted_;       // It reaches an int8 layer by way of operators that can be int8.
  ValueSet feeds_layer_;  // It reaches any layer, by any way.
  Placement placement_;
};

}  // namespace

Placement place(const Module& module, const std::vector<Layer>& layers, const ValueSet& mixed,
                const Settings& settings) {
  return Placer(module, layers, mixed, settings).place();
}

std::vector<const Value*> quantizable_values(const Module& module, const std::vector<Layer>& layers,
                                             const Settings& settings) {
  std::vector<const Value*> values;
  const Placement widest = place(module, layers, {}, settings);
  values.reserve(widest.quantized.size());
  for (const auto& [value, owner] : widest.quantized) values.push_back(value);
  for (const Node* node : module.graph().nodes()) {
    // Either input may turn out to be the shortcut.
    if (settings.form == Form::tensorrt && node->is("Add") && has_int8_form(*node)) {
      values.insert(values.end(), node->inputs().begin(), node->inputs().end());
    }
  }
  return values;
}

}  // namespace ferry::passes::quantization
