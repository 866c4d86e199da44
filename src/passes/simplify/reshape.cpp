// Reshape, Flatten, Squeeze and Unsqueeze keep the order of the elements, so any chain of them is
// decided by its first input and its last shape. Expand is decided by the axes that it broadcasts.
#include <fmt/format.h>

#include <algorithm>

#include "passes/simplify/rule.h"

namespace ferry::passes {
namespace {

bool is_reshaping(const Node* node) {
  return node && (node->is("Reshape") || node->is("Flatten") || node->is("Squeeze") ||
                  node->is("Unsqueeze"));
}

/// One node that gives a tensor another shape, with no computed input.
struct ShapeOp {
  std::string_view op;
  Ints numbers;
};

/// The axes of `longer` that are 1 and whose removal leaves `shorter`.
std::optional<Ints> extra_ones(const Dims& longer, const Dims& shorter) {
  Ints axes;
  std::size_t matched = 0;
  for (std::int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (matched < shorter.size() && longer[axis] == shorter[matched]) {
      ++matched;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() && !axes.empty() ? std::optional(axes) : std::nullopt;
}

/// A target for Reshape, in which 0 copies the input's size and one -1 takes what is left.
std::optional<Ints> constant_target(const Value& input, const Dims& wanted) {
  Ints target;
  bool may_be_empty = false;
  for (std::int64_t axis = 0; axis < std::ssize(wanted); ++axis) {
    const Dim& size = wanted[axis];
    if (size.is_number() && size != 0) {
      target.push_back(*size.number());
    } else if (size == input.dim(axis)) {
      target.push_back(0);
      may_be_empty |= !size.is_rarely_zero();
    } else {
      target.push_back(-1);
    }
  }
  // Beside a size of zero, a -1 could be anything.
  const auto rests = std::ranges::count(target, -1);
  return rests > 1 || (rests == 1 && may_be_empty) ? std::nullopt : std::optional(target);
}

std::optional<ShapeOp> step_between(const Value& input, const Value& output) {
  if (!output.shape()) return std::nullopt;
  if (auto target = constant_target(input, *output.shape())) return ShapeOp{"Reshape", *target};
  if (!input.shape()) return std::nullopt;
  if (auto axes = extra_ones(*output.shape(), *input.shape())) return ShapeOp{"Unsqueeze", *axes};
  if (auto axes = extra_ones(*input.shape(), *output.shape())) return ShapeOp{"Squeeze", *axes};
  const Dims& dims = *input.shape();
  for (std::int64_t axis = 0; output.rank() == 2 && axis <= std::ssize(dims); ++axis) {
    if (ir::product({dims.begin(), dims.begin() + axis}) == output.dim(0) &&
        ir::product({dims.begin() + axis, dims.end()}) == output.dim(1)) {
      return ShapeOp{"Flatten", {axis}};
    }
  }
  return std::nullopt;
}

void take_step(Node& node, Value& input, const ShapeOp& step, Rewriter& rewriter) {
  if (step.op == "Flatten") {
    rewriter.replace_with(node, step.op, {&input}, {{"axis", step.numbers[0]}});
  } else if (step.op != "Reshape" && rewriter.opset() < 13) {
    rewriter.replace_with(node, step.op, {&input}, {{"axes", step.numbers}});
  } else {
    rewriter.replace_with(node, step.op, {&input, rewriter.constant_ints(node, step.numbers)});
  }
}

bool has_same_shape(const Value& a, const Value& b) { return a.shape() && a.shape() == b.shape(); }

Outcome drop_same_shape(Node& node, Rewriter& rewriter) {
  Value& output = *node.output();
  Value* source = node.input(0);
  if (!has_same_shape(*source, output) && is_reshaping(&node) && is_reshaping(source->producer())) {
    source = source->producer()->input(0);
  }
  if (!has_same_shape(*source, output)) return no_match();
  if (Rewriter::needs_identity(output, *source)) return declined("its output must keep its name");
  rewriter.replace(output, *source);
  return rewritten();
}

Outcome fix_reshape_target(Node& node, Rewriter& rewriter) {
  if (!node.input(1) || node.input(1)->constant() || !node.output()->shape()) return no_match();
  const auto step = step_between(*node.input(0), *node.output());
  if (!step) {
    return declined(fmt::format("no constant takes {} to {}", describe(node.input(0)->facts()),
                                describe(*node.output()->shape())));
  }
  take_step(node, *node.input(0), *step, rewriter);
  return rewritten();
}

/// Whether a Reshape's result is the same for any input of as many elements.
bool ignores_input_shape(const Node& node) {
  if (!node.is("Reshape") || !node.input(1)) return false;
  if (node.get_int("allowzero", 0) != 0) return true;
  const auto& target = node.input(1)->facts().elements;
  return target && std::ranges::all_of(*target, [](const Dim& size) {
           return size == -1 || size.is_rarely_zero();
         });
}

Outcome merge_reshapes(Node& node, Rewriter& rewriter) {
  const Node* inner = node.input(0)->producer();
  if (!is_reshaping(inner)) return no_match();
  Value& source = *inner->input(0);
  if (ignores_input_shape(node)) {
    rewriter.replace_with(node, "Reshape", {&source, node.input(1)}, node.attributes());
    return rewritten();
  }
  // Other users keep the inner node, unless they too can do without it.
  const auto& uses = inner->output()->uses();
  const auto can_bypass = [](const ir::Use& use) {
    return is_reshaping(use.node) || use.node->is("Shape");
  };
  if (uses.size() > 8 || !std::ranges::all_of(uses, can_bypass)) return no_match();
  const auto step = step_between(source, *node.output());
  if (!step) return declined("its shape depends on that of the value between the two");
  take_step(node, source, *step, rewriter);
  return rewritten();
}

Outcome fix_expand_target(Node& node, Rewriter& rewriter) {
  const Value& input = *node.input(0);
  const Value& output = *node.output();
  if (node.input(1)->constant() || !output.shape()) return no_match();
  Ints target;
  for (std::int64_t axis = -*output.rank(); axis < 0; ++axis) {
    const Dim size = output.dim(axis);
    if (!size.is_number() && size != input.dim(axis)) return no_match();
    target.push_back(size.number().value_or(1));
  }
  rewriter.set_input(node, 1, rewriter.constant_ints(node, target));
  return rewritten();
}

/// Add(Expand(a, s), b) = Add(a, b), where b broadcasts a to the same shape.
Outcome broadcast_implicitly(Node& node, Rewriter& rewriter) {
  const Value& output = *node.output();
  const auto has_rank = [](const Value* input) { return input->shape().has_value(); };
  if (rewriter.opset() < 8 || !output.shape() || !std::ranges::all_of(node.inputs(), has_rank) ||
      node.inputs().size() > 3) {
    return no_match();
  }
  for (std::size_t i = 0; i < node.inputs().size(); ++i) {
    const Node* expand = node.input(i)->produced_by("Expand");
    if (!expand || !expand->input(0)->shape()) continue;
    std::vector<Value*> inputs = node.inputs();
    inputs[i] = expand->input(0);
    Dims shape;
    for (const Value* input : inputs) {
      shape.insert(shape.begin(), std::max<std::int64_t>(0, *input->rank() - std::ssize(shape)), 1);
      for (std::int64_t back = 1; back <= *input->rank(); ++back) {
        shape.end()[-back] = broadcast(shape.end()[-back], input->dim(-back));
      }
    }
    if (shape != *output.shape()) continue;
    rewriter.replace_with(node, node.op(), inputs, node.attributes());
    return rewritten();
  }
  return no_match();
}

}  // namespace

Rules reshape_rules() {
  return {
      {"drop_same_shape",
       {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand", "Tile"},
       drop_same_shape},
      {"fix_reshape_target", {"Reshape"}, fix_reshape_target},
      {"merge_reshapes", {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}, merge_reshapes},
      {"fix_expand_target", {"Expand"}, fix_expand_target},
      {"broadcast_implicitly",
       {"Add", "Sub", "Mul", "Div", "Min", "Max", "And", "Or", "Equal", "Less", "Greater",
        "LessOrEqual", "GreaterOrEqual", "Where"},
       broadcast_implicitly},
  };
}

}  // namespace ferry::passes
