// x[:] = x
// x[a:b][:, c:d] = x[a:b, c:d]
// x[a:b:s][c:d:t] = x[a + c*s : min(b, a + d*s) : s*t], for numbers that count from the front
// x[:a], x[a:b], x[b:] = Split(x)
#include <algorithm>
#include <limits>
#include <map>

#include "passes/simplify/families.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

/// Exporters write this, or anything larger, for "to the end".
constexpr std::int64_t far_end = std::numeric_limits<std::int32_t>::max();
/// Bounds the time that is spent on a value's users at each of them.
constexpr std::size_t most_users = 64;

struct Range {
  std::int64_t start, end, step;
};

using Ranges = std::map<std::int64_t, Range>;  ///< By axis.

bool is_whole(const Range& range, const Dim& size) {
  if (range.step != 1) return false;
  const std::int64_t length = size.number().value_or(far_end);
  return (range.start == 0 || range.start <= -length) && range.end >= length;
}

/// The axes that a Slice cuts. Empty unless all its parameters are known.
std::optional<Ranges> ranges_of(const Node& slice) {
  const auto starts = slice.ints_from("starts", 1);
  const auto ends = slice.ints_from("ends", 2);
  if (!starts || !ends) return std::nullopt;
  const std::size_t count = starts->size();
  Ints leading(count);
  for (std::size_t i = 0; i < count; ++i) leading[i] = static_cast<std::int64_t>(i);
  auto axes = slice.ints_from("axes", 3, leading);
  if (axes) axes = from_front(*axes, slice.input(0)->rank());
  const auto steps = slice.ints_from("steps", 4, Ints(count, 1));
  if (!axes || !steps || axes->size() != count || steps->size() != count || ends->size() != count) {
    return std::nullopt;
  }
  Ranges ranges;
  for (std::size_t i = 0; i < count; ++i) {
    const Range range = {(*starts)[i], (*ends)[i], (*steps)[i]};
    if (range.step == 0 || !ranges.emplace((*axes)[i], range).second) return std::nullopt;
  }
  std::erase_if(ranges, [&](const auto& entry) {
    return is_whole(entry.second, slice.input(0)->dim(entry.first));
  });
  return ranges;
}

/// The same range, counted from the front where the size allows. Empty if it still depends on the
/// end of the axis, or runs backwards.
std::optional<Range> forward(Range range, const Dim& size) {
  if (range.step < 0 || range.step >= far_end) return std::nullopt;
  if (const auto length = size.number(); length && *length >= 0) {
    for (std::int64_t* index : {&range.start, &range.end}) {
      *index = std::clamp<std::int64_t>(*index < 0 ? *index + *length : *index, 0, *length);
    }
  }
  if (range.start < 0 || range.start >= far_end || range.end < 0) return std::nullopt;
  return range;
}

Range within(const Range& first, const Range& second) {
  const std::int64_t end = second.end >= far_end
                               ? first.end
                               : std::min(first.end, first.start + second.end * first.step);
  return {first.start + second.start * first.step, end, first.step * second.step};
}

void replace_with_slice(Node& node, Value& source, const Ranges& ranges, Rewriter& rewriter) {
  Ints starts, ends, axes, steps;
  for (const auto& [axis, range] : ranges) {
    starts.push_back(range.start);
    ends.push_back(range.end);
    axes.push_back(axis);
    steps.push_back(range.step);
  }
  if (rewriter.opset() < 10) {
    rewriter.replace_with(node, "Slice", {&source},
                          {{"starts", starts}, {"ends", ends}, {"axes", axes}});
    return;
  }
  std::vector<Value*> inputs = {&source};
  for (const Ints* list : {&starts, &ends, &axes, &steps}) {
    inputs.push_back(rewriter.constant_ints(node, *list));
  }
  rewriter.replace_with(node, "Slice", inputs);
}

Outcome remove_no_op_slice(Node& node, Rewriter& rewriter) {
  const auto ranges = ranges_of(node);
  return ranges && ranges->empty() ? bypass(node, *node.input(0), rewriter) : no_match();
}

bool is_only_sliced(const Value& value) {
  return !value.is_output() && value.uses().size() <= most_users &&
         std::ranges::all_of(value.uses(), [](const ir::Use& use) {
           return use.node->is("Slice") && use.index == 0;
         });
}

Outcome merge_slices(Node& node, Rewriter& rewriter) {
  const Node* inner = node.input(0)->produced_by("Slice");
  if (!inner) return no_match();
  auto ranges = ranges_of(*inner);
  const auto outer = ranges_of(node);
  if (!ranges || !outer || outer->empty()) return no_match();
  if (!is_only_sliced(*inner->output())) return declined("the first has other users");
  for (const auto& [axis, range] : *outer) {
    const auto [entry, is_new] = ranges->emplace(axis, range);
    if (is_new) continue;
    const auto first = forward(entry->second, inner->input(0)->dim(axis));
    const auto second = forward(range, node.input(0)->dim(axis));
    if (!first || !second) return declined("both cut one axis, and not from its front");
    entry->second = within(*first, *second);
  }
  replace_with_slice(node, *inner->input(0), *ranges, rewriter);
  return rewritten();
}

struct Piece {
  Node* slice;
  std::int64_t axis;
  Range range;
};

/// The unbroken, non-empty stretch of one axis of known size that a node takes, if it does.
std::optional<Piece> piece_taken_by(Node& node) {
  const auto ranges = node.is("Slice") ? ranges_of(node) : std::nullopt;
  if (!ranges || ranges->size() != 1) return std::nullopt;
  const auto& [axis, given] = *ranges->begin();
  const Dim size = node.input(0)->dim(axis);
  const auto range = size.is_number() ? forward(given, size) : std::nullopt;
  if (!range || range->step != 1 || range->start >= range->end) return std::nullopt;
  return Piece{&node, axis, *range};
}

Outcome slices_into_split(Node& node, Rewriter& rewriter) {
  Value& source = *node.input(0);
  const std::size_t users = source.uses().size();
  if (users < 2 || users > most_users || &source.graph() != &node.graph()) return no_match();
  // A Split of a constant would be folded no sooner than its Slices.
  const auto own = source.constant() ? std::nullopt : piece_taken_by(node);
  if (!own) return no_match();

  std::map<std::int64_t, Piece> by_start;
  for (const ir::Use& use : source.uses()) {
    if (use.index != 0 || &use.node->graph() != &node.graph()) continue;
    const auto piece = piece_taken_by(*use.node);
    if (piece && piece->axis == own->axis && use.node->output()->is_used()) {
      by_start.emplace(piece->range.start, *piece);
    }
  }
  std::vector<Node*> slices;
  Ints sizes;
  std::int64_t covered = 0;
  for (auto next = by_start.find(0); next != by_start.end(); next = by_start.find(covered)) {
    slices.push_back(next->second.slice);
    sizes.push_back(next->second.range.end - covered);
    covered = next->second.range.end;
  }
  if (slices.size() < 2 || source.dim(own->axis) != covered) return no_match();

  Node& place = source.producer() ? *source.producer()->next() : *node.graph().first();
  const Node* split = &add_with_list(rewriter, place, "Split", source, "split", sizes, 13,
                                     {{"axis", own->axis}}, sizes.size());
  for (std::size_t i = 0; i < slices.size(); ++i) {
    rewriter.replace(*slices[i]->output(), *split->output(i));
  }
  return rewritten();
}

}  // namespace

Rules slice_rules() {
  return {
      {"remove_no_op_slice", {"Slice"}, remove_no_op_slice},
      {"merge_slices", {"Slice"}, merge_slices},
      {"slices_into_split", {"Slice"}, slices_into_split},
  };
}

}  // namespace ferry::passes
