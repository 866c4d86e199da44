#include "inspect/costs.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/log.h"
#include "base/tensor.h"
#include "compare/runner.h"
#include "data/interface.h"
#include "data/values.h"
#include "inspect/flops.h"
#include "ir/tensors.h"

namespace ferry::inspection {
namespace {

using ir::Module;
using ir::Node;
using ir::Value;

std::optional<Shape> inferred_shape(const Value& value) {
  return value.shape() ? ir::to_numbers(*value.shape()) : std::nullopt;
}

bool is_weight(const Value& value) { return value.initializer() || value.produced_by("Constant"); }

/// Scalars and lists of sizes or axes are a layer's settings, and not parameters.
std::uint64_t parameters_in(const Value& weight) {
  const ir::StoredTensor* stored = weight.initializer();
  const Tensor* tensor = stored && stored->dense ? &*stored->dense : weight.constant();
  if (!tensor || tensor->shape().empty() || tensor->type() == ElementType::int64) return 0;
  return tensor->size();
}

class Counter {
 public:
  explicit Counter(const Module& module) : module_(module) {}

  /// A shape that depends on the data is taken as it is on one generated sample.
  void observe_unknown_shapes(const InputShapes& shapes) {
    constexpr double most_elements = 1 << 28;
    const ModelHeader header = header_of(module_, "");
    if (shapes.size() != module_.graph().required_inputs().size()) return;
    for (const auto& [name, shape] : shapes) {
      const auto count = product(ir::to_dims(shape)).number();
      if (!count || static_cast<double>(*count) > most_elements) return;
    }
    std::vector<const Value*> unknown;
    for (const Node* node : module_.graph().nodes()) {
      std::ranges::copy_if(node->outputs(), std::back_inserter(unknown), [](const Value* value) {
        return value && value->is_used() && value->type() && !inferred_shape(*value);
      });
    }
    if (unknown.empty()) return;
    try {
      const Tensors inputs =
          verification::ValueMaker(module_).make(header, shapes, verification::Style::varied, 0);
      verification::visit_values(
          module_, unknown, inputs,
          [&](const Value& value, const Tensor& tensor) { observed_[&value] = tensor.shape(); });
    } catch (const Error& error) {
      log::detail(fmt::format("some shapes stay unknown: {}", error.what()));
    }
  }

  InspectReport::Layer layer_for(const Node& node) {
    InspectReport::Layer layer{.name = node.name(), .op = qualified_op(node)};
    for (const Value* input : verification::values_read_by(node)) {
      if (is_weight(*input)) {
        layer.weights.push_back(described(*input));
      } else {
        layer.inputs.push_back(input->name());
      }
    }
    for (const Value* output : node.outputs()) {
      if (output) layer.outputs.push_back(described(*output));
    }
    layer.flops = count(node, layer.parameters);
    for (const ir::Graph* body : node.subgraphs()) {
      for (const Node* inner : body->all_nodes()) {
        const std::optional<double> flops = count(*inner, layer.parameters);
        layer.flops = layer.flops && flops ? std::optional(*layer.flops + *flops) : std::nullopt;
      }
    }
    return layer;
  }

  const std::map<std::string, InspectReport::Operator>& operators() const { return operators_; }

 private:
  std::optional<Shape> shape_of(const Value& value) const {
    const auto found = observed_.find(&value);
    return found == observed_.end() ? inferred_shape(value) : found->second;
  }

  InspectReport::Value described(const Value& value) const {
    ir::Facts facts = value.facts();
    if (const auto shape = shape_of(value)) facts.shape = ir::to_dims(*shape);
    return {value.name(), describe(facts)};
  }

  /// Adds the node to its operator's totals, and its parameters to `parameters`.
  std::optional<double> count(const Node& node, std::uint64_t& parameters) {
    InspectReport::Operator& total = operators_[qualified_op(node)];
    total.op = qualified_op(node);
    ++total.count;
    for (const Value* input : node.inputs()) {
      if (!input || !is_weight(*input) || !counted_.insert(input).second) continue;
      total.parameters += parameters_in(*input);
      parameters += parameters_in(*input);
    }
    const auto flops = count_flops(node, [&](const Value& value) { return shape_of(value); });
    total.flops += flops.value_or(0);
    return flops;
  }

  const Module& module_;
  std::unordered_map<const Value*, Shape> observed_;
  std::unordered_set<const Value*> counted_;
  std::map<std::string, InspectReport::Operator> operators_;
};

}  // namespace

void count_costs(const Module& module, bool can_run, InspectReport& report) {
  const Module sized = verification::with_shapes(module, report.shapes);
  Counter counter(sized);
  if (can_run) counter.observe_unknown_shapes(report.shapes);
  for (const Node* node : sized.graph().nodes()) {
    InspectReport::Layer layer = counter.layer_for(*node);
    if (!node->is("Constant")) report.layers.push_back(std::move(layer));
  }
  for (const auto& [op, total] : counter.operators()) {
    report.operators.push_back(total);
    report.nodes += total.count;
    report.parameters += total.parameters;
    report.flops += total.flops;
  }
  std::ranges::stable_sort(report.operators, std::greater(),
                           [](const auto& total) { return std::pair(total.flops, total.count); });
}

}  // namespace ferry::inspection
