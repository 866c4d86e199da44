// Sequences that are built only to be taken apart, as exporters write Python's lists.
#include <algorithm>

#include "passes/simplify/families.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

constexpr std::int64_t most_pieces = 1024;

std::optional<std::int64_t> position_read_by(const Node& node, std::size_t length) {
  const auto position = node.is("SequenceAt") ? node.input(1)->integers() : std::nullopt;
  if (!position || position->size() != 1) return std::nullopt;
  return from_front(position->front(), static_cast<std::int64_t>(length));
}

/// SequenceAt(SequenceConstruct(a, b), 1) = b
/// ConcatFromSequence(SequenceConstruct(a, b)) = Concat(a, b)
Outcome bypass_sequence(Node& node, Rewriter& rewriter) {
  const Node* list = node.input(0)->produced_by("SequenceConstruct");
  if (!list) return no_match();
  if (node.is("ConcatFromSequence")) {
    if (node.get_int("new_axis", 0) != 0) return declined("it stacks along a new axis");
    rewriter.replace_with(node, "Concat", list->inputs(), {{"axis", node.get_int("axis", 0)}});
    return rewritten();
  }
  const auto position = position_read_by(node, list->inputs().size());
  if (!position || !list->input(*position)) return declined("the position is not known");
  return bypass(node, *list->input(*position), rewriter);
}

std::optional<Ints> piece_sizes(const Node& node, std::int64_t axis) {
  const Value* split = node.input(1);
  auto sizes = split ? split->integers() : std::nullopt;
  if (!sizes || split->rank() == 1) return sizes;
  // A scalar is the size of every piece but the last.
  const auto length = node.input(0)->dim(axis).number();
  if (!length || sizes->size() != 1) return std::nullopt;
  const std::int64_t size = sizes->front();
  if (size <= 0 || *length / size > most_pieces) return std::nullopt;
  Ints pieces(*length / size, size);
  if (*length % size != 0) pieces.push_back(*length % size);
  return pieces;
}

/// SequenceAt(SplitToSequence(x), i) = Split(x)[i]
Outcome split_without_sequence(Node& node, Rewriter& rewriter) {
  const std::int64_t axis = node.get_int("axis", 0);
  const auto sizes = piece_sizes(node, axis);
  if (!sizes || node.output()->is_output()) return no_match();
  std::vector<std::pair<Node*, std::int64_t>> readers;
  for (const ir::Use& use : node.output()->uses()) {
    const auto position = position_read_by(*use.node, sizes->size());
    if (!position) return declined("the sequence is not only read at known positions");
    readers.emplace_back(use.node, *position);
  }
  // A reader that nothing uses would take the Split with it when it is replaced.
  std::erase_if(readers, [](const auto& reader) { return !reader.first->output()->is_used(); });
  if (readers.empty()) return no_match();
  const Node* split = &add_with_list(rewriter, node, "Split", *node.input(0), "split", *sizes, 13,
                                     {{"axis", axis}}, sizes->size());
  for (const auto& [reader, position] : readers) {
    rewriter.replace(*reader->output(), *split->output(position));
  }
  return rewritten();
}

}  // namespace

Rules sequence_rules() {
  return {
      {"bypass_sequence", {"SequenceAt", "ConcatFromSequence"}, bypass_sequence},
      {"split_without_sequence", {"SplitToSequence"}, split_without_sequence},
  };
}

}  // namespace ferry::passes
