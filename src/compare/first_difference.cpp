#include "compare/first_difference.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "analysis/shapes.h"
#include "base/error.h"
#include "base/log.h"
#include "compare/sketch.h"
#include "compare/tolerance.h"
#include "data/convert.h"
#include "data/interface.h"
#include "ir/rewriter.h"
#include "ir/tensors.h"

namespace ferry::verification {
namespace {

using ir::Module;
using ir::Node;
using ir::Value;
using Values = std::vector<const Value*>;
using ValueSet = std::unordered_set<const Value*>;

/// `last` and the values that it is computed from, going no further back than `is_barrier`.
template <typename Predicate>
ValueSet ancestors(const Value& last, Predicate is_barrier) {
  ValueSet found = {&last};
  for (Values pending = {&last}; !pending.empty();) {
    const Node* producer = pending.back()->producer();
    pending.pop_back();
    if (producer == nullptr) continue;
    for (const Value* value : values_read_by(*producer)) {
      if (!found.contains(value) && !is_barrier(*value))
        pending.push_back(*found.insert(value).first);
    }
  }
  return found;
}

/// What the main graph's nodes compute and something reads, in order. Constants are left out.
Values computed_values(const Module& module) {
  Values values;
  for (const Node* node : module.graph().nodes()) {
    if (node->is("Constant")) continue;
    std::ranges::copy_if(node->outputs(), std::back_inserter(values),
                         [](const Value* value) { return value && value->is_used(); });
  }
  return values;
}

const Value& output_named(const Module& module, const std::string& name) {
  return **std::ranges::find(module.graph().outputs(), name, &Value::name);
}

Tensor value_on(const Module& module, const Engine& engine, const Value& value,
                const Tensors& inputs) {
  return open_runner(module, engine, {&value})(inputs).at(value.name());
}

NodeDifference at(const Value& value, std::string reason) {
  const Node& node = *value.producer();
  return {node.name(), node.op(), value.name(), std::move(reason)};
}

/// Every value of a model on one sample.
struct Trace {
  explicit Trace(const Witness& witness)
      : module(with_shapes(witness.module, shapes_of(witness.inputs))),
        values(computed_values(module)) {
    visit_values(module, values, witness.inputs, [&](const Value& value, const Tensor& tensor) {
      sketches.emplace(&value, tensor);
      by_name[value.name()] = &value;
      by_shape[tensor.shape()].push_back(&value);
    });
  }

  Module module;
  Values values;
  std::unordered_map<const Value*, Sketch> sketches;
  std::unordered_map<std::string_view, const Value*> by_name;
  std::map<Shape, Values> by_shape;
};

/// Compares the second model's values with the first's.
class Matcher {
 public:
  Matcher(const Trace& first, const Trace& second, double min_snr_db)
      : first_(first), second_(second), allowed_distance_(std::pow(10, -min_snr_db / 20)) {}

  /// Whether it equals its namesake, or a value that the second model has under no such name.
  bool agrees(const Value& value) const {
    if (!second_.sketches.contains(&value)) return true;
    return std::ranges::any_of(of_like_shape(value), [&](const Value* other) {
      return distance(*other, value) <= allowed_distance_ &&
             (other->name() == value.name() || !namesake(*other, second_));
    });
  }

  /// What it should have equalled: its namesake, or the nearest result of the same operator.
  const Value* counterpart(const Value& value) const {
    if (const Value* found = namesake(value, first_)) return found;
    const Value* nearest = nullptr;
    for (const Value* other : of_like_shape(value)) {
      if (other->producer()->op() != value.producer()->op() || namesake(*other, second_)) continue;
      if (!nearest || distance(*other, value) < distance(*nearest, value)) nearest = other;
    }
    return nearest;
  }

 private:
  /// Exporters that number their values give one name to values that have nothing in common.
  static const Value* namesake(const Value& value, const Trace& trace) {
    const auto found = trace.by_name.find(value.name());
    if (found == trace.by_name.end()) return nullptr;
    const bool is_like = found->second->producer()->op() == value.producer()->op() ||
                         (value.shape() && found->second->shape() == value.shape());
    return is_like ? found->second : nullptr;
  }

  const Values& of_like_shape(const Value& value) const {
    static const Values none;
    const auto found = first_.by_shape.find(second_.sketches.at(&value).shape());
    return found == first_.by_shape.end() ? none : found->second;
  }

  double distance(const Value& in_first, const Value& in_second) const {
    return first_.sketches.at(&in_first).relative_distance(second_.sketches.at(&in_second));
  }

  const Trace& first_;
  const Trace& second_;
  double allowed_distance_;
};

/// Those that vary with the inputs and hold floats. The rest are sizes and weights, which an
/// engine may fold away.
Values activations(const Module& module) {
  const std::vector<Value*> inputs = module.graph().required_inputs();
  ValueSet varying(inputs.begin(), inputs.end());
  Values values;
  for (const Value* value : computed_values(module)) {
    const Node& node = *value->producer();
    const auto varies = [&](const Value* read) { return varying.contains(read); };
    if (node.is("Shape") || std::ranges::none_of(values_read_by(node), varies)) continue;
    varying.insert(value);
    if (value->type() && ir::is_float(*value->type())) values.push_back(value);
  }
  return values;
}

}  // namespace

std::optional<NodeDifference> first_difference_of_models(const Witness& first,
                                                         const Witness& second,
                                                         const std::string& output,
                                                         double min_snr_db) {
  const Trace first_trace(first);
  const Trace second_trace(second);
  const Matcher matcher(first_trace, second_trace, min_snr_db);
  const Value& last = output_named(second_trace.module, output);
  const ValueSet suspects =
      ancestors(last, [&](const Value& value) { return matcher.agrees(value); });
  for (const Value* value : second_trace.values) {
    const Value* counterpart = suspects.contains(value) ? matcher.counterpart(*value) : nullptr;
    if (counterpart == nullptr) continue;
    const Tensor expected = value_on(first_trace.module, {}, *counterpart, first.inputs);
    const Tensor actual = value_on(second_trace.module, {}, *value, second.inputs);
    const std::string excess =
        compare_tensors(expected, converted(actual, expected.type()), min_snr_db).excess;
    if (excess.empty()) continue;
    if (counterpart->name() == value->name()) return at(*value, excess);
    return at(*value,
              fmt::format("{} as in \"{}\" of the first model", excess, counterpart->name()));
  }
  if (last.producer() == nullptr) return std::nullopt;
  return at(last, "no value before it has a counterpart that differs");
}

std::optional<NodeDifference> first_difference_of_engines(const Witness& model, const Engine& first,
                                                          const Engine& second,
                                                          const std::string& output,
                                                          double min_snr_db) {
  Module module = model.module.clone();
  analysis::infer_shapes(module);
  const auto excess_at = [&](const Value& value) {
    log::detail(fmt::format("comparing \"{}\"", value.name()));
    const Tensor expected = value_on(module, first, value, model.inputs);
    return compare_tensors(expected, value_on(module, second, value, model.inputs), min_snr_db)
        .excess;
  };
  const auto nowhere = [](const Value&) { return false; };

  const Value* culprit = &output_named(module, output);
  if (culprit->producer() == nullptr) return std::nullopt;
  std::string excess;
  Values suspects = activations(module);
  for (bool is_new_culprit = true;;) {
    if (is_new_culprit) {
      const ValueSet before = ancestors(*culprit, nowhere);
      std::erase_if(suspects, [&](const Value* v) { return v == culprit || !before.contains(v); });
    }
    if (suspects.empty()) return at(*culprit, excess.empty() ? excess_at(*culprit) : excess);
    const Value& middle = *suspects[suspects.size() / 2];
    std::string found = excess_at(middle);
    is_new_culprit = !found.empty();
    if (is_new_culprit) {
      culprit = &middle;
      excess = std::move(found);
    } else {
      const ValueSet cleared = ancestors(middle, nowhere);
      std::erase_if(suspects, [&](const Value* value) { return cleared.contains(value); });
    }
  }
}

}  // namespace ferry::verification
