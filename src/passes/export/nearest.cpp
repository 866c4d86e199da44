#include "passes/export/nearest.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "analysis/shapes.h"
#include "base/elements.h"
#include "data/convert.h"
#include "ir/rewriter.h"
#include "ir/tensors.h"

namespace ferry::passes {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Node;
using ir::Rewriter;
using ir::Value;
using verification::from_doubles;

/// A Resize is kept if it is right for every size of the model's dynamic axes up to this.
constexpr std::int64_t largest_size = 8192;

struct Axis {
  std::int64_t index;
  Dim from, to;
  std::optional<double> scale;  ///< PyTorch's scale_factor, if that was given.

  std::int64_t size_for(std::int64_t in) const {
    return static_cast<std::int64_t>(static_cast<double>(in) * *scale);
  }

  std::int64_t pytorch_row(std::int64_t row, std::int64_t in, std::int64_t out) const {
    const float step =
        scale ? static_cast<float>(1 / *scale) : static_cast<float>(in) / static_cast<float>(out);
    return std::min(static_cast<std::int64_t>(static_cast<float>(row) * step), in - 1);
  }

  std::int64_t runtime_row(std::int64_t row, std::int64_t in, std::int64_t out) const {
    const float factor =
        scale ? static_cast<float>(*scale) : static_cast<float>(out) / static_cast<float>(in);
    return std::min(static_cast<std::int64_t>(static_cast<float>(row) / factor), in - 1);
  }

  bool agrees_at(std::int64_t in, std::int64_t out) const {
    if (scale &&
        out != static_cast<std::int64_t>(static_cast<float>(in) * static_cast<float>(*scale))) {
      return false;
    }
    for (std::int64_t row = 0; row < out; ++row) {
      if (pytorch_row(row, in, out) != runtime_row(row, in, out)) return false;
    }
    return true;
  }

  bool agrees() const {
    int exponent = 0;
    if (scale && std::frexp(*scale, &exponent) == 0.5) return true;
    const bool is_fixed = from.is_number() && (scale || to.is_number());
    for (std::uint64_t turn = 0; turn < (is_fixed ? 1 : largest_size); ++turn) {
      // Each symbol takes every size, in an order of its own.
      const auto size_of = [&](std::uint64_t symbol) {
        return static_cast<std::int64_t>((turn * (symbol >> 32 | 1) + symbol) % largest_size) + 1;
      };
      const auto in = from.is_known() ? substitute(from, size_of).number() : size_of(0);
      const auto out = scale && in ? size_for(*in) : substitute(to, size_of).number();
      if (!in || !out) return false;
      const bool is_plausible = *in > 0 && (is_fixed || std::max(*in, *out) <= 4 * largest_size);
      if (is_plausible && !agrees_at(*in, *out)) return false;
    }
    return true;
  }
};

/// The axes that a nearest Resize changes, if it is in the form that PyTorch writes.
std::vector<Axis> resized_axes(const Node& node) {
  if (!node.is("Resize") || node.get_string("mode", "nearest") != "nearest" ||
      node.get_string("coordinate_transformation_mode", "") != "asymmetric" ||
      node.get_string("nearest_mode", "") != "floor") {
    return {};
  }
  const Tensor* scales = node.input(3) ? nullptr : node.constant_input(2);
  if (node.attribute("axes") || !(scales || node.input(3))) return {};

  std::vector<Axis> axes;
  const std::int64_t rank = scales ? scales->size() : node.output()->rank().value_or(0);
  for (std::int64_t i = 2; i < rank; ++i) {
    Axis axis{i, node.input(0)->dim(i), node.output()->dim(i)};
    // The shortest decimal is the double that the user wrote.
    if (scales) axis.scale = std::stod(fmt::to_string(scales->values<float>()[i]));
    if (scales ? axis.scale != 1 : axis.from != axis.to) axes.push_back(axis);
  }
  return axes;
}

class Writer {
 public:
  Writer(Rewriter& rewriter, Node& before) : rewriter_(rewriter), before_(before) {}

  Value* add(std::string_view op, const std::vector<Value*>& inputs,
             std::vector<ir::Attribute> attributes = {}) {
    return rewriter_.add(before_, op, inputs, std::move(attributes));
  }
  Value* scalar(ElementType type, double number) {
    return rewriter_.constant(before_, from_doubles(type, {}, std::array{number}));
  }
  Value* integer(std::int64_t number) {
    return scalar(ElementType::int64, static_cast<double>(number));
  }
  Value* cast(Value* value, ElementType type) {
    return add("Cast", {value}, {{"to", static_cast<std::int64_t>(type)}});
  }

 private:
  Rewriter& rewriter_;
  Node& before_;
};

Value* rows_of(const Axis& axis, Node& resize, Rewriter& rewriter) {
  using enum ElementType;
  if (const auto in = axis.from.number(); in && (axis.scale || axis.to.is_number())) {
    Ints rows(axis.scale ? axis.size_for(*in) : *axis.to.number());
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      rows[i] = axis.pytorch_row(i, *in, std::ssize(rows));
    }
    return rewriter.constant_ints(resize, rows);
  }
  Writer w(rewriter, resize);
  Value* in = w.add("Gather", {w.add("Shape", {resize.input(0)}), w.integer(axis.index)});
  Value* out =
      axis.scale
          ? w.cast(w.add("Mul", {w.cast(in, float64), w.scalar(float64, *axis.scale)}), int64)
          : w.add("Gather", {resize.input(3), w.integer(axis.index)});
  Value* step = axis.scale ? w.scalar(float32, 1 / *axis.scale)
                           : w.add("Div", {w.cast(in, float32), w.cast(out, float32)});
  Value* places = w.cast(w.add("Range", {w.integer(0), out, w.integer(1)}), float32);
  return w.cast(w.add("Mul", {places, step}), int64);
}

/// If the floats count from 0, how many they are.
Value* count_of(const Value& places, Writer& writer) {
  if (const Tensor* fixed = places.constant()) {
    std::vector<double> counted(fixed->size());
    std::iota(counted.begin(), counted.end(), 0);
    return to_doubles(*fixed) == counted ? writer.integer(std::ssize(counted)) : nullptr;
  }
  const Node* cast = places.produced_by("Cast");
  const Node* range = cast ? cast->input(0)->produced_by("Range") : nullptr;
  const bool counts =
      range && range->input(0)->integers() == Ints{0} && range->input(2)->integers() == Ints{1};
  return counts ? range->input(1) : nullptr;
}

/// Whether it is the length of the axis, divided by `count`.
bool is_ratio(const Value& step, const Dim& length, const Value& count) {
  const auto holds = [](const Value& number, const Dim& size) {
    if (const Tensor* fixed = number.constant()) {
      return size.is_number() &&
             to_doubles(*fixed) == std::vector{static_cast<double>(*size.number())};
    }
    const Node* cast = number.produced_by("Cast");
    return cast && cast->input(0)->facts().elements == ir::Dims{size};
  };
  const Node* division = step.produced_by("Div");
  const auto& counted = count.facts().elements;
  return division && counted && holds(*division->input(0), length) &&
         holds(*division->input(1), counted->at(0));
}

}  // namespace

void pick_rows_as_pytorch(ir::Module& module) {
  analysis::infer_shapes(module);
  Rewriter rewriter(module);
  for (Node* node : module.graph().all_nodes()) {
    if (node->is_erased()) continue;
    std::vector<Axis> axes = resized_axes(*node);
    if (std::ranges::all_of(axes, &Axis::agrees)) continue;
    // A Gather along the last axis is the slow one, so it gets the smaller tensor.
    const Axis& first = axes.front();
    const bool shrinks = first.scale
                             ? first.scale < 1
                             : first.to.is_number() && !(first.to - first.from).is_at_least(0);
    if (!shrinks) std::ranges::reverse(axes);
    Value* result = node->input(0);
    for (const Axis& axis : axes) {
      result = rewriter.add(*node, "Gather", {result, rows_of(axis, *node, rewriter)},
                            {{"axis", axis.index}});
    }
    rewriter.replace(*node->output(), *result);
  }
  ir::check_invariants(module);
}

void restore_nearest_resizes(ir::Module& module) {
  analysis::infer_shapes(module);
  Rewriter rewriter(module);
  for (Node* node : module.graph().nodes()) {
    if (node->is_erased() || !node->is("Gather")) continue;
    const Node* cast = node->input(1)->produced_by("Cast");
    const Node* product = cast ? cast->input(0)->produced_by("Mul") : nullptr;
    const std::int64_t axis = node->get_int("axis", 0);
    const std::int64_t rank = node->input(0)->rank().value_or(0);
    if (!product || node->input(1)->rank() != 1 || axis < 2 || axis >= rank) continue;
    Writer w(rewriter, *node);
    Value* count = count_of(*product->input(0), w);
    if (!count) continue;
    std::vector<Value*> inputs = {node->input(0), nullptr};
    if (const Tensor* step = product->constant_input(1); step && step->size() == 1) {
      std::vector<double> scales(rank, 1);
      scales[axis] = 1 / to_doubles(*step).front();
      inputs.push_back(
          rewriter.constant(*node, from_doubles(ElementType::float32, {rank}, scales)));
    } else if (is_ratio(*product->input(1), node->input(0)->dim(axis), *count)) {
      Value* shape = w.add("Shape", {node->input(0)});
      const auto list = [&](std::int64_t number) {
        return rewriter.constant_ints(*node, {number});
      };
      const std::vector<Value*> parts = {w.add("Slice", {shape, list(0), list(axis)}),
                                         w.add("Reshape", {count, list(1)}),
                                         w.add("Slice", {shape, list(axis + 1), list(rank)})};
      inputs.insert(inputs.end(), {nullptr, w.add("Concat", parts, {{"axis", 0}})});
    } else {
      continue;
    }
    rewriter.replace_with(
        *node, "Resize", inputs,
        {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
  }
  ir::check_invariants(module);
}

}  // namespace ferry::passes
