#include "passes/fuse/scores.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "base/elements.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes::fusion {
namespace {

using enum MaskTerm::Kind;

/// Whether a step from the product to the Softmax keeps the scores' shape, or at least their rows.
bool keeps_scores(const Value& input, const Value& output, const ObservedShapes& shapes) {
  const auto before = shapes.of(input);
  const auto after = shapes.of(output);
  if (!before || !after) return false;
  if (!output.produced_by("Reshape")) return before == after;
  return before->size() > 1 && after->size() > 1 &&
         std::equal(before->end() - 2, before->end(), after->end() - 2);
}

/// A Shape does not count if only the `dropped` nodes read it.
bool is_read_elsewhere(const Value& value, const std::vector<const Node*>& dropped) {
  const auto is_dropped = [&](const ir::Use& use) {
    return std::ranges::count(dropped, use.node) > 0;
  };
  const auto lasts = [&](const ir::Use& use) {
    return !use.node->is("Shape") || !std::ranges::all_of(use.node->output()->uses(), is_dropped);
  };
  return value.is_output() || std::ranges::count_if(value.uses(), lasts) > 1;
}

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
  if (masks.size() > 1) return true;  // Two float minimums add up to minus infinity.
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
    Value* most = nullptr;
    if (rewriter_.opset() >= 18) {
      most = add("ReduceMax", {bias, ints({3})});
    } else {
      most = add("ReduceMax", {bias}, {{"axes", Ints{3}}});
    }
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

std::string settle_scores(ir::Attention& attention, const ObservedShapes& shapes) {
  const std::vector<const Value*>& scores = attention.scores;
  for (std::size_t i = 0; i + 1 < scores.size(); ++i) {
    if (!keeps_scores(*scores[i + 1], *scores[i], shapes)) {
      return fmt::format("{} rearranges its scores", describe(*scores[i]->producer()));
    }
  }
  // The bias is broadcast anyway, so a mask need not be expanded first.
  std::vector<const Node*> dropped;
  for (MaskTerm& mask : attention.masks) {
    while (const Node* expand = mask.value->produced_by("Expand")) {
      if (mask.value->only_user()) dropped.push_back(expand);
      mask.value = expand->input(0);
    }
  }
  std::erase_if(attention.masks, [](const MaskTerm& mask) { return !mask.has_effect; });
  const bool is_shared = std::ranges::any_of(
      scores, [&](const Value* value) { return is_read_elsewhere(*value, dropped); });
  return is_shared ? "its scores are also used elsewhere" : "";
}

bool masks_suit(const ir::Attention& attention, const Heads& queries,
                const ObservedShapes& shapes) {
  return std::ranges::all_of(attention.masks, [&](const MaskTerm& mask) {
    const auto own = shapes.of(*mask.value);
    const Sizes whole = *shapes.of(*mask.scores);
    if (!own) return false;
    if (whole.size() == 3) return !is_folded(mask, shapes) || fixed(queries.count) == 1;
    return whole.size() == 4 && whole[0] == queries.batch && whole[1] == queries.count;
  });
}

AttentionBias make_bias(const ir::Attention& attention, const Operand& queries, const Operand& keys,
                        std::int64_t value_size, bool zeroes_dead_rows, Node& before,
                        Rewriter& rewriter, Context& context) {
  if (attention.masks.empty()) return {};
  const ObservedShapes& shapes = context.shapes;
  std::string key = fmt::format("{} {} {} {}", fmt::join(queries.heads.length, ","),
                                fmt::join(keys.heads.length, ","), value_size, zeroes_dead_rows);
  for (const MaskTerm& mask : attention.masks) {
    key += fmt::format(" {}:{}:{}:{}", mask.value->id(), static_cast<int>(mask.kind), mask.number,
                       is_folded(mask, shapes));
  }
  AttentionBias& made = context.biases[key];
  if (made.bias && made.bias->is_available_at(before)) return made;

  const BiasWriter writer(before, rewriter);
  Value* sum = nullptr;
  bool is_whole = false;
  bool differs_by_head = false;
  for (const MaskTerm& mask : attention.masks) {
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
  if (!zeroes_dead_rows || !may_kill_rows(attention.masks)) return made = {sum};
  return made = writer.without_dead_rows(sum, differs_by_head ? value_size : 1);
}

}  // namespace ferry::passes::fusion
