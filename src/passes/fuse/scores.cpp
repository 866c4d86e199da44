#include "passes/fuse/scores.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "base/elements.h"
#include "passes/simplify/numbers.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes::fusion {
namespace {

using enum MaskTerm::Kind;

/// Added to a score, it leaves no trace of the score, just as if it had taken its place.
constexpr double absorbing_fill = -1e20;
/// It leaves a weight of 0 beside any score that is not hidden.
constexpr double hiding_fill = -1e4;

std::optional<int> distance_within(const Value& value, int most) {
  const Node* node = value.producer();
  if (!node || node->is("Shape") || node->is("Softmax")) return std::nullopt;
  if (node->is("MatMul") || node->is("Einsum")) {
    const auto is_weight = [](const Value* input) {
      return input->constant() || input->produced_by("DequantizeLinear");
    };
    return is_weight(node->inputs().back()) ? std::nullopt : std::optional(0);
  }
  std::optional<int> least;
  for (std::size_t i = 0; most > 0 && i < 3; ++i) {
    const auto further = node->input(i) ? distance_within(*node->input(i), most - 1) : std::nullopt;
    if (further && (!least || *further + 1 < *least)) least = *further + 1;
  }
  return least;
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
    const auto* fill = node->get<graph::StoredTensor>("value");
    if (!fill) return 0;
    if (fill->dense && fill->dense->size() == 1) return to_doubles(*fill->dense).front();
  }
  if (!node->is("Where")) return std::nullopt;
  const auto condition = uniform_number(*node->input(0), depth - 1);
  return condition ? uniform_number(*node->input(*condition != 0 ? 1 : 2), depth - 1) : condition;
}

/// Goes back from the Softmax, one node at a time.
class Reader {
 public:
  explicit Reader(const ObservedShapes& shapes) : shapes_(shapes) {}

  Scores read(const Node& softmax) {
    std::vector<const Value*> passed;
    for (const Value* value = softmax.input(0); value && !scores_.product;) {
      passed.push_back(value);
      value = step_back(*value);
    }
    for (const Value* value : passed) {
      if (scores_.obstacle.empty() && is_read_elsewhere(*value)) {
        scores_.obstacle = "its scores are also used elsewhere";
      }
    }
    return scores_;
  }

 private:
  const Value* stop(std::string obstacle) {
    scores_.obstacle = std::move(obstacle);
    return nullptr;
  }

  const Value* step_back(const Value& value) {
    const Node& node = *value.producer();
    if (product_of(node) != Product::none) {
      scores_.product = &node;
      return nullptr;
    }
    if (const auto scaling = as_scaling(&node)) {
      scores_.scale *= scaling->factor;
      return scaling->input;
    }
    const bool is_sum = node.is("Add") || node.is("Sub");
    if (!is_sum && !node.is("Where") && !node.is("Reshape")) {
      return stop(
          fmt::format("its scores go through {}, which is no scale or mask", describe(node)));
    }
    const auto distance = [&](std::size_t i) {
      return distance_from_product(*node.input(i)).value_or(std::numeric_limits<int>::max());
    };
    std::size_t side = node.is("Where") ? 1 : 0;
    if ((node.is("Add") || node.is("Where")) && distance(side + 1) < distance(side)) ++side;
    const Value& input = *node.input(side);
    const auto before = shapes_.of(input);
    const auto after = shapes_.of(value);
    const auto keeps_rows = [&] {
      return before->size() > 1 && after->size() > 1 &&
             std::equal(before->end() - 2, before->end(), after->end() - 2);
    };
    if (!distance_from_product(input) || !before || !after ||
        (node.is("Reshape") ? !keeps_rows() : before != after)) {
      return stop(fmt::format("{} rearranges its scores", describe(node)));
    }
    if (is_sum) {
      const auto factor = static_cast<float>(node.is("Sub") ? -scores_.scale : scores_.scale);
      add_mask({added, node.input(1 - side), factor, &value});
    }
    return node.is("Where") && !add_filling(node, side) ? nullptr : &input;
  }

  bool add_filling(const Node& where, std::size_t side) {
    double fill = uniform_number(*where.input(3 - side)).value_or(0) * scores_.scale;
    if (fill > absorbing_fill) {
      // A row that is hidden whole gets even weights, whatever the fill, unless masks are mixed.
      if (fill > hiding_fill || !scores_.masks.empty()) {
        return stop(fmt::format("{} fills its scores with numbers that do not hide them for sure",
                                describe(where)));
      }
      fill = absorbing_fill;
    }
    add_mask({side == 1 ? hides_false : hides_true, where.input(0), static_cast<float>(fill),
              where.output()});
    return true;
  }

  /// The bias is broadcast anyway, so a mask need not be expanded first.
  void add_mask(MaskTerm mask) {
    while (const Node* expand = mask.value->produced_by("Expand")) {
      if (mask.value->only_user()) dropped_.push_back(expand);
      mask.value = expand->input(0);
    }
    if (uniform_number(*mask.value) != (mask.kind == hides_false ? 1 : 0)) {
      scores_.masks.push_back(mask);
    }
  }

  bool is_read_elsewhere(const Value& value) const {
    const auto is_dropped = [&](const graph::Use& use) {
      return std::ranges::count(dropped_, use.node) > 0;
    };
    const auto lasts = [&](const graph::Use& use) {
      return !use.node->is("Shape") || !std::ranges::all_of(use.node->output()->uses(), is_dropped);
    };
    return value.is_output() || std::ranges::count_if(value.uses(), lasts) > 1;
  }

  const ObservedShapes& shapes_;
  Scores scores_;
  std::vector<const Node*> dropped_;
};

/// Whether it is added to scores of [batch * heads, queries, keys], and differs along that axis.
bool is_folded(const MaskTerm& mask, const ObservedShapes& shapes) {
  const Sizes own = *shapes.of(*mask.value);
  return shapes.of(*mask.scores)->size() == 3 && own.size() == 3 && fixed(own.front()) != 1;
}

bool is_finite(const Value& value) {
  if (const Tensor* tensor = value.constant()) {
    return std::ranges::all_of(to_doubles(*tensor), [](double x) { return std::isfinite(x); });
  }
  const Node* where = value.produced_by("Where");
  return where && where->input(1)->constant() && where->input(2)->constant() &&
         is_finite(*where->input(1)) && is_finite(*where->input(2));
}

bool may_kill_rows(const std::vector<MaskTerm>& masks) {
  const MaskTerm& mask = masks.front();
  if (masks.size() > 1) return true;  // Two of the lowest number add up to minus infinity.
  if (mask.kind != added) return !std::isfinite(mask.number);
  return std::abs(mask.number) > 1 || !is_finite(*mask.value);
}

/// Adds the nodes of a bias.
class BiasWriter {
 public:
  BiasWriter(Node& before, Rewriter& rewriter) : before_(before), rewriter_(rewriter) {}

  Value* add(std::string_view op, const std::vector<Value*>& inputs,
             std::vector<Attribute> attributes = {}) const {
    return rewriter_.add(before_, op, inputs, std::move(attributes));
  }
  Value* number(float value) const { return add_number(rewriter_, before_, value); }
  Value* ints(const Ints& list) const { return rewriter_.constant_ints(before_, list); }

  Value* term(const MaskTerm& mask) const {
    if (mask.kind == hides_true) return add("Where", {mask.value, number(mask.number), number(0)});
    if (mask.kind == hides_false) return add("Where", {mask.value, number(0), number(mask.number)});
    return mask.number == 1 ? mask.value : add("Mul", {mask.value, number(mask.number)});
  }

  Value* expanded(Value* bias, Value* queries, Value* keys) const {
    const auto rows = queries->dim(1).number();
    const auto columns = keys->dim(1).number();
    if (rows && columns) return add("Expand", {bias, ints({1, 1, *rows, *columns})});
    const auto length = [&](Value* of) { return add("Gather", {add("Shape", {of}), ints({1})}); };
    Value* shape =
        add("Concat", {ints({1, 1}), length(queries), length(keys)}, {{"axis", std::int64_t{0}}});
    return add("Expand", {bias, shape});
  }

  /// A row of minus infinity becomes a row of zeros, whose result is then multiplied by zero.
  AttentionBias without_dead_rows(Value* bias, std::int64_t repeats) const {
    const bool takes_axes = rewriter_.opset() >= 18;
    Value* most = takes_axes ? add("ReduceMax", {bias, ints({3})})
                             : add("ReduceMax", {bias}, {{"axes", Ints{3}}});
    Value* is_live = add("Greater", {most, number(-std::numeric_limits<float>::infinity())});
    Value* live = add("Cast", {is_live}, {{"to", std::int64_t{1}}});
    live = add("Transpose", {live}, {{"perm", Ints{0, 2, 1, 3}}});
    if (repeats > 1) live = add("Expand", {live, ints({repeats})});
    return {add("Where", {is_live, bias, number(0)}), add("Reshape", {live, ints({0, 0, -1})})};
  }

 private:
  Node& before_;
  Rewriter& rewriter_;
};

}  // namespace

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

std::optional<int> distance_from_product(const Value& value) { return distance_within(value, 8); }

Scores read_scores(const Node& softmax, const ObservedShapes& shapes) {
  return Reader(shapes).read(softmax);
}

bool masks_suit(const Scores& scores, const Heads& queries, const ObservedShapes& shapes) {
  return std::ranges::all_of(scores.masks, [&](const MaskTerm& mask) {
    const auto own = shapes.of(*mask.value);
    const Sizes whole = *shapes.of(*mask.scores);
    if (!own) return false;
    if (whole.size() == 3) return !is_folded(mask, shapes) || fixed(queries.count) == 1;
    return whole.size() == 4 && whole[0] == queries.batch && whole[1] == queries.count;
  });
}

AttentionBias make_bias(const Scores& scores, const Operand& queries, const Operand& keys,
                        std::int64_t value_size, bool zeroes_dead_rows, Node& before,
                        Rewriter& rewriter, Context& context) {
  if (scores.masks.empty()) return {};
  const ObservedShapes& shapes = context.shapes;
  std::string key = fmt::format("{} {} {} {}", fmt::join(queries.heads.length, ","),
                                fmt::join(keys.heads.length, ","), value_size, zeroes_dead_rows);
  for (const MaskTerm& mask : scores.masks) {
    key += fmt::format(" {}:{}:{}:{}", mask.value->id(), static_cast<int>(mask.kind), mask.number,
                       is_folded(mask, shapes));
  }
  AttentionBias& made = context.biases[key];
  if (made.bias && made.bias->is_available_at(before)) return made;

  const BiasWriter writer(before, rewriter);
  Value* sum = nullptr;
  bool is_whole = false;
  bool differs_by_head = false;
  for (const MaskTerm& mask : scores.masks) {
    Value* term = writer.term(mask);
    Sizes own = *shapes.of(*mask.value);
    if (is_folded(mask, shapes)) {
      term = add_with_list(rewriter, before, "Unsqueeze", *term, "axes", {1}, 13).output();
      own.insert(own.begin() + 1, shapes.always(1));
    }
    sum = sum ? writer.add("Add", {sum, term}) : term;
    // Runs that all had one query would not show that a mask of one row is too short.
    is_whole |= own.size() == 4 && own[2] == queries.heads.length && own[3] == keys.heads.length &&
                fixed(own[2]) != 1 && fixed(own[3]) != 1;
    differs_by_head |= own.size() > 2 && fixed(own.end()[-3]) != 1;
  }
  if (!is_whole) sum = writer.expanded(sum, queries.value, keys.value);
  if (!zeroes_dead_rows || !may_kill_rows(scores.masks)) return made = {sum};
  return made = writer.without_dead_rows(sum, differs_by_head ? value_size : 1);
}

}  // namespace ferry::passes::fusion
