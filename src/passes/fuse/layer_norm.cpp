// c = x - mean(x);  c / sqrt(mean(c^2) + epsilon) * gamma + beta  = LayerNormalization(x, ...)
// LayerNormalization(a + bias + b)  = SkipLayerNormalization(a, b, ..., bias)
// LayerNormalization(words[i] + positions[j] + segments[k])  = EmbedLayerNormalization(i, k, ...)
//
// The last two also give the sum, for a model that reads it again.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "graph/tensors.h"
#include "passes/fuse/context.h"
#include "passes/simplify/numbers.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes::fusion {
namespace {

Value* add_filled(Rewriter& rewriter, const Node& near, const Shape& shape, float number) {
  Tensor tensor(ElementType::float32, shape);
  std::ranges::fill(tensor.values<float>(), number);
  return rewriter.constant(near, std::move(tensor));
}

/// The `v` of sqrt(v), or of 1 / sqrt(v).
const Value* radicand_of(const Value& value, bool is_inverse) {
  const Node* node = value.producer();
  if (!node) return nullptr;
  if (node->is("Pow") && scalar_of(node->input(1)) == (is_inverse ? -0.5 : 0.5)) {
    return node->input(0);
  }
  if (!is_inverse) return node->is("Sqrt") ? node->input(0) : nullptr;
  const bool inverts =
      node->is("Reciprocal") || (node->is("Div") && scalar_of(node->input(0)) == 1);
  return inverts ? radicand_of(*node->inputs().back(), false) : nullptr;
}

bool is_square_of(const Value& value, const Value* base) {
  const Node* node = value.producer();
  if (!node || node->input(0) != base) return false;
  return (node->is("Mul") && node->input(1) == base) ||
         (node->is("Pow") && scalar_of(node->input(1)) == 2);
}

/// Sorted, and counted from the end. Empty unless it is a mean that keeps its axes.
Ints axes_of_mean(const Node* node) {
  if (!node || !node->is("ReduceMean") || node->get_int("keepdims", 1) == 0) return {};
  Ints axes = node->ints_from("axes", 1).value_or(Ints());
  const auto rank = node->input(0)->rank();
  for (std::int64_t& axis : axes) {
    if (axis >= 0 && !rank) return {};
    if (axis >= 0) axis -= *rank;
  }
  std::ranges::sort(axes);
  return axes;
}

struct Norm {
  Value* x = nullptr;
  Ints axes;
  float epsilon = 0;
};

std::optional<Norm> match_norm(const Node& division) {
  if (!division.is("Div") && !division.is("Mul")) return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    if (side == 1 && division.is("Div")) break;
    const Value* centered = division.input(side);
    const Node* difference = centered->produced_by("Sub");
    const Value* radicand = radicand_of(*division.input(1 - side), division.is("Mul"));
    const auto padded = difference && radicand ? as_affine(radicand->producer()) : std::nullopt;
    if (!padded || padded->factor != 1 || padded->offset < 0) continue;
    const Node* mean = difference->input(1)->producer();
    const Node* variance = padded->input->producer();
    const Ints axes = axes_of_mean(mean);
    if (!axes.empty() && axes == axes_of_mean(variance) && mean->input(0) == difference->input(0) &&
        is_square_of(*variance->input(0), centered)) {
      return Norm{difference->input(0), axes, static_cast<float>(padded->offset)};
    }
  }
  return std::nullopt;
}

/// If the only user of `result` applies `op` with a constant of this shape, moves `result` past it.
Value* take_constant(Value*& result, std::string_view op, const Shape& shape, Rewriter& rewriter,
                     const Node& near) {
  const Node* user = result->only_user();
  const auto operands = user && user->is(op) ? with_constant(*user) : std::nullopt;
  if (!operands || &user->graph() != &near.graph()) return nullptr;
  Shape given = operands->constant->shape();
  if (given.size() > shape.size() && std::ssize(given) > result->rank()) return nullptr;
  while (given.size() > shape.size() && given.front() == 1) given.erase(given.begin());
  if (given != shape) return nullptr;
  result = user->output();
  Value* constant = user->input(operands->constant_is_first ? 0 : 1);
  if (operands->constant->shape() == shape) return constant;
  return rewriter.constant(near, graph::reshaped(*operands->constant, shape), constant->name());
}

/// The Add before a LayerNormalization of the kind that the fused operators compute; or null.
Node* sum_before(const Node& norm, const ObservedShapes& shapes) {
  Node* sum = norm.input(0)->produced_by("Add");
  const auto width = shapes.width_of(*norm.input(0));
  if (!sum || !width || &sum->graph() != &norm.graph() || norm.outputs().size() > 1) return nullptr;
  const std::int64_t axis = norm.get_int("axis", -1);
  const auto is_vector = [&](std::size_t i) {
    return norm.constant_input(i) && norm.constant_input(i)->shape() == Shape{*width};
  };
  const bool is_last = axis == -1 || axis + 1 == norm.input(0)->rank();
  return is_last && is_vector(1) && (!norm.input(2) || is_vector(2)) ? sum : nullptr;
}

/// The fused node's first output stands for the norm's, and its last for the sum.
void replace_norm_and_sum(Node& norm, Node& fused, Rewriter& rewriter, Context& context) {
  Value& sum = *norm.input(0);
  const std::size_t last = fused.outputs().size() - 1;
  context.replace(*norm.output(), *fused.output(), rewriter);
  if (sum.is_used()) return context.replace(sum, *fused.output(last), rewriter);
  rewriter.remove_output(fused, last);
}

Attribute epsilon_of(const Node& norm) { return {"epsilon", norm.get_float("epsilon", 1e-5F)}; }

/// Rows of a table. Without `ids`, they are all its rows in order.
struct Lookup {
  Value* table = nullptr;
  Value* ids = nullptr;
};

/// False if a term of the sum is no lookup in a table of this width.
bool collect_lookups(Value& term, std::int64_t width, int depth, std::vector<Lookup>& lookups) {
  if (term.constant()) {
    lookups.push_back({&term});
    return term.dim(-1) == width;
  }
  if (const Node* gather = term.produced_by("Gather")) {
    const Value& table = *gather->input(0);
    lookups.push_back({gather->input(0), gather->input(1)});
    return table.constant() && table.rank() == 2 && table.dim(1) == width &&
           gather->get_int("axis", 0) == 0;
  }
  const Node* sum = term.produced_by("Add");
  return sum && (depth == 0 || (depth == 1 && term.only_user())) &&
         collect_lookups(*sum->input(0), width, depth + 1, lookups) &&
         collect_lookups(*sum->input(1), width, depth + 1, lookups);
}

}  // namespace

bool is_spelled_out_norm(const Node& division) { return match_norm(division).has_value(); }

Outcome fuse_layer_norm(Node& division, Rewriter& rewriter, Context& context) {
  const auto norm = match_norm(division);
  if (!norm) return no_match();
  if (std::string why = why_not_float32(*norm->x); !why.empty()) return declined(std::move(why));
  if (norm->axes.front() != -std::ssize(norm->axes)) {
    return declined(fmt::format("it normalizes axis {}, and LayerNormalization only the last ones",
                                fmt::join(norm->axes, " and ")));
  }
  if (rewriter.opset() < 17) return declined("LayerNormalization needs opset 17");
  Shape shape;
  for (const std::int64_t axis : norm->axes) {
    const auto size = axis == -1 ? context.shapes.width_of(*norm->x) : norm->x->dim(axis).number();
    if (!size) return declined("the size of the axes that it normalizes is not fixed");
    shape.push_back(*size);
  }
  Value* result = division.output();
  Value* gamma = take_constant(result, "Mul", shape, rewriter, division);
  Value* beta = take_constant(result, "Add", shape, rewriter, division);
  std::vector<Value*> inputs = {norm->x, gamma ? gamma : add_filled(rewriter, division, shape, 1)};
  if (beta) inputs.push_back(beta);
  Value* fused = rewriter.add(*result->producer(), "LayerNormalization", inputs,
                              {{"axis", norm->axes.front()}, {"epsilon", norm->epsilon}});
  context.replace(*result, *fused, rewriter);
  return rewritten();
}

Outcome fuse_residual_layer_norm(Node& norm, Rewriter& rewriter, Context& context) {
  Node* sum = sum_before(norm, context.shapes);
  if (!sum || with_constant(*sum)) return no_match();
  if (std::string why = why_not_float32(*sum->output()); !why.empty()) return declined(why);
  const auto shape = context.shapes.of(*sum->input(0));
  if (!shape) return declined("the shapes of the terms could not be seen in a run");
  if (shape != context.shapes.of(*sum->input(1))) return declined("the terms differ in shape");
  if (shape->size() != 2 && shape->size() != 3) {
    return declined(fmt::format("the sum has {} axes, and the fused form 2 or 3", shape->size()));
  }
  const std::size_t side = split_bias(*sum->input(0), context.shapes).bias ? 0 : 1;
  const auto [input, bias] = split_bias(*sum->input(side), context.shapes);
  Node& fused = add_fused(rewriter, *sum, "SkipLayerNormalization",
                          {input, sum->input(1 - side), norm.input(1), norm.input(2), bias},
                          {epsilon_of(norm)}, 4);
  rewriter.remove_output(fused, 1);  // The mean and the deviation are for training.
  rewriter.remove_output(fused, 2);
  replace_norm_and_sum(norm, fused, rewriter, context);
  return rewritten();
}

Outcome fuse_embedding_layer_norm(Node& norm, Rewriter& rewriter, Context& context) {
  const ObservedShapes& shapes = context.shapes;
  Node* sum = sum_before(norm, shapes);
  if (!sum) return no_match();
  const std::int64_t width = *shapes.width_of(*sum->output());
  std::vector<Lookup> lookups;
  if (!collect_lookups(*sum->output(), width, 0, lookups)) return no_match();
  if (std::string why = why_not_float32(*sum->output()); !why.empty()) return declined(why);
  const auto shape = shapes.of(*sum->output());
  if (!shape || shape->size() != 3) return declined("the sum is not [batch,length,width]");

  // Only the positions may be shared by the batch, so they go last.
  const Sizes ids_shape = {(*shape)[0], (*shape)[1]};
  const auto shared = std::ranges::stable_partition(
      lookups, [&](const Lookup& each) { return each.ids && shapes.of(*each.ids) == ids_shape; });
  const Lookup positions = lookups.back();
  Sizes rows = shapes.of(positions.ids ? *positions.ids : *positions.table).value_or(Sizes());
  if (!positions.ids && !rows.empty()) rows.pop_back();
  const bool lacks_batch = rows.size() == 1;
  if (lacks_batch) rows.insert(rows.begin(), shapes.always(1));
  if (shared.size() > 1 || lookups.size() > 3 ||
      (rows != ids_shape && rows != Sizes{shapes.always(1), ids_shape[1]}) ||
      (!positions.ids && fixed(rows[0]) != 1)) {
    return declined("its terms are not a word, a position and perhaps a segment for each token");
  }

  const auto narrow = [&](Value* ids) {
    if (!ids || ids->type() == ElementType::int32) return ids;
    return rewriter.add(*sum, "Cast", {ids}, {{"to", std::int64_t{6}}});
  };
  Value* position_ids = narrow(positions.ids);
  Value* position_table = positions.table;
  if (!position_ids) {
    const Tensor table = graph::reshaped(*position_table->constant(), {rows[1].front(), width});
    position_table = rewriter.constant(*sum, table, position_table->name());
  } else if (lacks_batch) {
    position_ids =
        add_with_list(rewriter, *sum, "Unsqueeze", *position_ids, "axes", {0}, 13).output();
  }
  const Lookup words = lookups.front();
  const Lookup segments = lookups.size() == 3 ? lookups[1] : Lookup();
  Value* beta = norm.input(2) ? norm.input(2) : add_filled(rewriter, norm, {width}, 0);
  Node& fused = add_fused(rewriter, *sum, "EmbedLayerNormalization",
                          {narrow(words.ids), narrow(segments.ids), words.table, position_table,
                           segments.table, norm.input(1), beta, nullptr, position_ids},
                          {epsilon_of(norm)}, 3);
  replace_norm_and_sum(norm, fused, rewriter, context);
  return rewritten();
}

}  // namespace ferry::passes::fusion
