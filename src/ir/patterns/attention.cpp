#include "ir/patterns/attention.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/elements.h"
#include "ir/patterns/arithmetic.h"
#include "ir/tensors.h"

namespace ferry::ir {
namespace {

using enum Attention::Mask::Kind;

/// Adding this absorbs any score in float32, so adding it and substituting it are the same.
constexpr double absorbing_fill = -1e20;
/// Softmax gives this a weight of 0 beside any unmasked score.
constexpr double hiding_fill = -1e4;

/// A MatMul with constant weights gives masks more often than scores, so it counts as further away.
constexpr int weights_distance = 100;
constexpr int no_distance = 1000;

/// The distance in nodes from the nearest MatMul or Einsum, or no_distance.
int distance_from_product(const Value& value, int most = 8) {
  const Node* node = value.producer();
  if (!node || node->is("Shape") || node->is("Softmax")) return no_distance;
  if (node->is("MatMul") || node->is("Einsum")) {
    const Value& last = *node->inputs().back();
    return last.constant() || last.produced_by("DequantizeLinear") ? weights_distance : 0;
  }
  int least = no_distance;
  for (std::size_t i = 0; most > 0 && i < 3; ++i) {
    if (node->input(i))
      least = std::min(least, distance_from_product(*node->input(i), most - 1) + 1);
  }
  return least;
}

bool leads_to_product(const Value& value, int depth) {
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    const Node& user = *use.node;
    if (user.is("MatMul") || user.is("Einsum")) return !with_constant(user);
    return depth > 0 && user.output() && leads_to_product(*user.output(), depth - 1);
  });
}

/// The number that all its elements are, if the graph shows one.
std::optional<double> uniform_number(const Value& value, int depth = 8) {
  if (const Tensor* tensor = value.constant()) {
    if (tensor->size() == 0) return std::nullopt;
    const double first = to_doubles(*tensor).front();
    return is_all(*tensor, first) ? std::optional(first) : std::nullopt;
  }
  const Node* node = value.producer();
  if (!node || depth == 0) return std::nullopt;
  if (node->is("Expand") || node->is("Reshape") || node->is("Unsqueeze")) {
    return uniform_number(*node->input(0), depth - 1);
  }
  if (node->is("ConstantOfShape")) {
    const auto* fill = node->get<StoredTensor>("value");
    if (!fill) return 0;
    if (fill->dense && fill->dense->size() == 1) return to_doubles(*fill->dense).front();
  }
  if (!node->is("Where")) return std::nullopt;
  const auto condition = uniform_number(*node->input(0), depth - 1);
  return condition ? uniform_number(*node->input(*condition != 0 ? 1 : 2), depth - 1) : condition;
}

/// Records the node's scale or mask in `attention`, and returns its scores input.
OrDeclined<const Value*> step_back(const Node& node, Attention& attention) {
  if (const auto scaling = as_scaling(&node)) {
    attention.scale *= scaling->factor;
    return scaling->input;
  }
  const bool is_sum = node.is("Add") || node.is("Sub");
  if (!is_sum && !node.is("Where") && !node.is("Reshape")) {
    return Declined{
        fmt::format("its scores go through {}, which is no scale or mask", describe(node))};
  }
  const auto distance = [&](std::size_t i) { return distance_from_product(*node.input(i)); };
  std::size_t side = node.is("Where") ? 1 : 0;
  if ((node.is("Add") || node.is("Where")) && distance(side + 1) < distance(side)) ++side;
  if (distance(side) == no_distance)
    return Declined{fmt::format("{} rearranges its scores", describe(node))};
  const auto add_mask = [&](Attention::Mask::Kind kind, Value* mask, double number) {
    const bool has_effect = uniform_number(*mask) != (kind == hides_false ? 1 : 0);
    attention.masks.push_back({kind, mask, static_cast<float>(number), node.output(), has_effect});
  };
  if (is_sum)
    add_mask(added, node.input(1 - side), node.is("Sub") ? -attention.scale : attention.scale);
  if (node.is("Where")) {
    const double fill = uniform_number(*node.input(3 - side)).value_or(0) * attention.scale;
    // A fully masked row gets uniform weights whatever the fill, unless several masks combine.
    const bool is_mixed = std::ranges::any_of(attention.masks, &Attention::Mask::has_effect);
    if (fill > (is_mixed ? absorbing_fill : hiding_fill)) {
      return Declined{fmt::format("{} fills its scores with numbers that do not hide them for sure",
                                  describe(node))};
    }
    add_mask(side == 1 ? hides_false : hides_true, node.input(0), std::min(fill, absorbing_fill));
  }
  return node.input(side);
}

/// The result of the guard against NaN, if nothing else reads the weights; or else the weights.
const Value* past_nan_guard(const Value& weights) {
  if (weights.is_output() || weights.uses().size() != 2) return &weights;
  for (const Use& use : weights.uses()) {
    const Value* result = use.node->output();
    if (result && &without_nan_guard(*result) == &weights && use.node->input(0)->only_user())
      return result;
  }
  return &weights;
}

}  // namespace

bool Attention::is_plain() const {
  const auto is_reshaped = [](const Value* value) { return value->produced_by("Reshape"); };
  const bool has_plain_mask = masks.size() == 1 && masks[0].kind == added && masks[0].number == 1;
  return product->is("MatMul") && mixing->is("MatMul") && (masks.empty() || has_plain_mask) &&
         std::ranges::none_of(scores, is_reshaped);
}

OrDeclined<Attention> match_attention(const Node& softmax) {
  Attention attention{
      .scores = {softmax.input(0)},
      .axis = softmax.get_int("axis", softmax.graph().module().opset() < 13 ? 1 : -1)};
  while (true) {
    attention.product = attention.scores.back()->producer();
    if (!attention.product) return Declined{"its scores come from no product"};
    if (product_of(*attention.product) != Product::none) break;
    const OrDeclined<const Value*> earlier = step_back(*attention.product, attention);
    if (!earlier) return earlier.declined();
    attention.scores.push_back(*earlier);
  }
  const Value& weights = *past_nan_guard(*softmax.output());
  attention.zeroes_dead_rows = &weights != softmax.output();
  attention.mixing = weights.only_user();
  if (weights.is_output()) return Declined{"its weights are an output of the model"};
  if (!attention.mixing) return Declined{"its weights are also used elsewhere"};
  if (product_of(*attention.mixing) == Product::plain && attention.mixing->input(0) == &weights)
    return attention;
  return Declined{fmt::format("its weights go to {}, and not straight to a product with the values",
                              describe(*attention.mixing))};
}

bool looks_like_attention(const Node& softmax) {
  return softmax.is("Softmax") && distance_from_product(*softmax.input(0)) < weights_distance &&
         leads_to_product(*softmax.output(), 3);
}

const Value& without_nan_guard(const Value& value) {
  const Node* choice = value.produced_by("Where");
  const Node* test = choice ? choice->input(0)->produced_by("IsNaN") : nullptr;
  const bool is_guard = test && test->input(0) == choice->input(2) &&
                        test->input(0)->produced_by("Softmax") && scalar_of(choice->input(1)) == 0;
  return *(is_guard ? choice->input(2) : &value);
}

Product product_of(const Node& node) {
  if (node.is("MatMul")) return Product::plain;
  if (!node.is("Einsum") || node.inputs().size() != 2) return Product::none;
  std::string equation = node.get_string("equation", "");
  std::erase(equation, ' ');
  const std::size_t comma = equation.find(',');
  if (comma == std::string::npos || comma < 3) return Product::none;
  const std::string batch = equation.substr(0, comma - 2);
  const char row = equation[comma - 2];
  const char inner = equation[comma - 1];
  const char column = equation.back();
  std::string letters = batch + row + inner + column;
  if (batch == "...") letters.erase(0, batch.size());
  if (std::set(letters.begin(), letters.end()).size() != letters.size()) return Product::none;
  const auto with_second = [&](char a, char b) {
    return fmt::format("{0}{1}{2},{0}{3}{4}->{0}{1}{5}", batch, row, inner, a, b, column);
  };
  if (equation == with_second(inner, column)) return Product::plain;
  return equation == with_second(column, inner) ? Product::second_transposed : Product::none;
}

}  // namespace ferry::ir
