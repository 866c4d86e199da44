#include "passes/quantize/float_values.h"

#include <cmath>
#include <ranges>

#include "base/elements.h"
#include "passes/quantize/operators.h"

namespace ferry::passes::quantization {
namespace {

/// A part this much smaller than its whole would be left with 4 bits.
constexpr double mixed_ratio = 16;

bool cuts(const Node& node) { return node.is("Split") || node.is("Slice") || node.is("Gather"); }

/// The value that the node concatenates or splits, if it does.
const Value* whole_of(const Node& node) {
  const Value* whole = node.is("Concat") ? node.output() : cuts(node) ? node.input(0) : nullptr;
  return is_activation(whole) ? whole : nullptr;
}

const std::vector<Value*>& parts_of(const Node& node) {
  return node.is("Concat") ? node.inputs() : node.outputs();
}

/// 0 if it is not known.
double magnitude_of(const Value* value, const Calibration& calibration) {
  const auto found = calibration.activations.find(value);
  if (found != calibration.activations.end()) return found->second.range.magnitude();
  double magnitude = 0;
  if (value && value->constant()) {
    for (const double x : to_doubles(*value->constant())) magnitude = std::max({magnitude, x, -x});
  }
  return magnitude;
}

bool keeps_all_elements(const Node& node) {
  return (moves_elements(node) && !cuts(node)) || is_rectifier(node);
}

}  // namespace

std::vector<const Value*> wholes_and_parts(const Module& module) {
  std::vector<const Value*> values;
  for (const Node* node : module.graph().nodes()) {
    const Value* whole = whole_of(*node);
    if (!whole) continue;
    values.push_back(whole);
    std::ranges::copy_if(parts_of(*node), std::back_inserter(values), is_activation);
  }
  return values;
}

Mixed find_mixed(const Module& module, const Calibration& calibration) {
  Mixed mixed;
  const std::vector<Node*> nodes = module.graph().nodes();
  for (const Node* node : nodes) {
    const Value* whole = whole_of(*node);
    if (!whole) continue;
    const auto is_lost = [&](const Value* part) {
      const double magnitude = magnitude_of(part, calibration);
      return magnitude > 0 && magnitude * mixed_ratio < magnitude_of(whole, calibration);
    };
    if (std::ranges::any_of(parts_of(*node), is_lost) && mixed.values.insert(whole).second) {
      mixed.names.push_back(whole->name());
    }
  }
  for (const auto& [value, activation] : calibration.activations) {
    if (std::isinf(activation.range.magnitude())) mixed.values.insert(value);
  }

  const auto is_mixed = [&](const Value* value) { return mixed.values.contains(value); };
  for (const Node* node : nodes | std::views::reverse) {
    if (keeps_all_elements(*node) && is_mixed(node->output())) mixed.values.insert(node->input(0));
  }
  for (const Node* node : nodes) {
    if ((keeps_all_elements(*node) || node->is("Concat")) &&
        std::ranges::any_of(data_inputs(*node), is_mixed)) {
      mixed.values.insert(node->output());
    }
  }
  return mixed;
}

ValueSet find_exposed(const Module& module) {
  ValueSet exposed(module.graph().outputs().begin(), module.graph().outputs().end());
  const auto is_exposed = [&](const Value* value) { return exposed.contains(value); };
  const std::vector<Node*> nodes = module.graph().nodes();
  for (const Node* node : nodes | std::views::reverse) {
    if ((moves_elements(*node) || is_rectifier(*node) || node->is("Concat")) &&
        std::ranges::any_of(node->outputs(), is_exposed)) {
      for (const Value* input : data_inputs(*node)) exposed.insert(input);
    }
  }
  return exposed;
}

}  // namespace ferry::passes::quantization
