// c = x - mean(x);  c / sqrt(mean(c^2) + epsilon) * gamma + beta  = LayerNormalization(x, ...)
// LayerNormalization(a + bias + b)  = SkipLayerNormalization(a, b, ..., bias)
// LayerNormalization(words[i] + positions[j] + segments[k])  = EmbedLayerNormalization(i, k, ...)
//
// The last two also give the sum, for a model that reads it again.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/patterns/norm.h"
#include "ir/tensors.h"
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

/// Without its scale and bias, which are taken from there on.
std::optional<ir::Norm> match_division(const Node& division) {
  const auto norm = division.output() ? match_norm(*division.output()) : std::nullopt;
  return norm && norm->is_centered && !norm->scale && !norm->bias ? norm : std::nullopt;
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
  return rewriter.constant(near, ir::reshaped(*operands->constant, shape), constant->name());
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

bool is_spelled_out_norm(const Node& division) { return match_division(division).has_value(); }

Outcome fuse_layer_norm(Node& division, Rewriter& rewriter, Context& context) {
  const auto norm = match_division(division);
  if (!norm) return no_match();
  if (std::string why = why_not_float32(*norm->input); !why.empty())
    return declined(std::move(why));
  if (norm->axes.front() != -std::ssize(norm->axes)) {
    return declined(fmt::format("it normalizes axis {}, and LayerNormalization only the last ones",
                                fmt::join(norm->axes, " and ")));
  }
  if (rewriter.opset() < 17) return declined("LayerNormalization needs opset 17");
  Shape shape;
  for (const std::int64_t axis : norm->axes) {
    const auto size =
        axis == -1 ? context.shapes.width_of(*norm->input) : norm->input->dim(axis).number();
    if (!size) return declined("the size of the axes that it normalizes is not fixed");
    shape.push_back(*size);
  }
  Value* result = division.output();
  Value* gamma = take_constant(result, "Mul", shape, rewriter, division);
  Value* beta = take_constant(result, "Add", shape, rewriter, division);
  std::vector<Value*> inputs = {norm->input,
                                gamma ? gamma : add_filled(rewriter, division, shape, 1)};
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
    const Tensor table = ir::reshaped(*position_table->constant(), {rows[1].front(), width});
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
