#include "passes/prune/cut.h"

#include <algorithm>

#include "analysis/shapes.h"
#include "ir/builder.h"
#include "ir/rewriter.h"
#include "ir/tensors.h"

namespace ferry::passes::pruning {
namespace {

using ir::Ints;
using ir::Rewriter;

Tensor sliced(const Tensor& tensor, std::int64_t axis, const std::vector<std::size_t>& kept) {
  Shape shape = tensor.shape();
  const std::size_t length = shape[axis];
  std::size_t outer = 1;
  for (std::int64_t i = 0; i < axis; ++i) outer *= shape[i];
  shape[axis] = std::ssize(kept);
  Tensor result(tensor.type(), shape);
  const std::size_t bytes = tensor.byte_size() / outer / length;
  const auto* from = static_cast<const char*>(tensor.data());
  auto* to = static_cast<char*>(result.data());
  for (std::size_t i = 0; i < outer; ++i, from += length * bytes) {
    for (const std::size_t place : kept) to = std::copy_n(from + place * bytes, bytes, to);
  }
  return result;
}

/// A list of integers with one element changed, made just before `before`.
Value* with_element(Value& list, std::int64_t place, std::int64_t number, Node& before,
                    Rewriter& rewriter) {
  if (list.constant()) {
    Ints numbers = *list.integers();
    numbers[place] = number;
    return rewriter.constant_ints(before, numbers);
  }
  Ints mask(*list.dim(0).number());
  mask[place] = 1;
  const Tensor where = *ir::from_integers(ElementType::boolean, {std::ssize(mask)}, mask);
  return rewriter.add(
      before, "Where",
      {rewriter.constant(before, where), rewriter.constant_ints(before, {number}), &list});
}

std::int64_t count_before(const std::vector<std::size_t>& kept, std::size_t place) {
  return std::ranges::lower_bound(kept, place) - kept.begin();
}

void resize_parts(const Node& original, Node& split, const std::vector<std::size_t>& kept,
                  Rewriter& rewriter) {
  Ints sizes;
  std::size_t start = 0;
  for (const Value* output : original.outputs()) {
    const std::size_t end = start + *output->dim(split.get_int("axis", 0)).number();
    sizes.push_back(count_before(kept, end) - count_before(kept, start));
    start = end;
  }
  if (rewriter.opset() < 13) return rewriter.set_attribute(split, "split", sizes);
  rewriter.remove_attribute(split, "num_outputs");
  rewriter.set_input(split, 1, rewriter.constant_ints(split, sizes));
}

void apply(const Edit& edit, Node& node, const std::vector<std::size_t>& kept, Rewriter& rewriter) {
  Value& input = *node.input(edit.input);
  switch (edit.kind) {
    case Edit::Kind::slice:
      return rewriter.set_input(
          node, edit.input,
          rewriter.constant(node, sliced(*input.constant(), edit.place, kept), input.name()));
    case Edit::Kind::size:
      return rewriter.set_input(
          node, edit.input,
          with_element(input, edit.place, count_before(kept, edit.counted), node, rewriter));
    case Edit::Kind::attribute:
      return rewriter.set_attribute(node, edit.name, std::int64_t{std::ssize(kept)});
    case Edit::Kind::split: return resize_parts(*edit.node, node, kept, rewriter);
    case Edit::Kind::shape: {
      // So all shape arithmetic gives what it did, and only the edits of sizes differ.
      const std::vector<ir::Use> uses = node.output()->uses();
      Value* old =
          with_element(*node.output(), edit.place, std::ssize(edit.units), *node.next(), rewriter);
      for (const ir::Use& use : uses) rewriter.set_input(*use.node, use.index, old);
    }
  }
}

}  // namespace

std::vector<std::size_t> places_kept(const Units& units, const Removed& removed) {
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < units.size(); ++i) {
    if (!removed[units[i]]) kept.push_back(i);
  }
  return kept;
}

Node* twin_of(const Node& original, Module& clone) {
  Node* node = ir::Builder::twin(clone, *original.output()).producer();
  return node && !node->is_erased() ? node : nullptr;
}

Module cut(Module module, const Channels& channels, const Removed& removed) {
  Rewriter rewriter(module);
  for (const Edit& edit : channels.edits) {
    const std::vector<std::size_t> kept = places_kept(edit.units, removed);
    Node* node = twin_of(*edit.node, module);
    if (node && kept.size() < edit.units.size()) apply(edit, *node, kept, rewriter);
  }
  analysis::infer_shapes(module);
  analysis::declare_shapes(module);
  return module;
}

bool edits_computed_sizes(const Channels& channels) {
  return std::ranges::any_of(channels.edits, [](const Edit& edit) {
    return edit.kind == Edit::Kind::shape ||
           (edit.kind == Edit::Kind::size && !edit.node->constant_input(edit.input));
  });
}

}  // namespace ferry::passes::pruning
