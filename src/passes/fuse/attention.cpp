// Softmax(scale * Q K' + masks) V, for each head  = MultiHeadAttention(q, k, v, attention_bias)
//
// The projections stay outside it. So it does not matter what made q, k and v, and they can still
// be quantized.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "passes/fuse/context.h"
#include "passes/fuse/heads.h"
#include "passes/fuse/scores.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes::fusion {
namespace {

struct Block : ir::Attention {
  std::array<Heads, 3> heads;  ///< Of the queries, the keys and the values.
  std::vector<Packing> sources;
  Packing destination;

  std::array<Value*, 3> operands() const {
    return {product->input(0), product->input(1), mixing->input(1)};
  }
  Heads result() const { return {heads[0].batch, heads[0].length, heads[0].count, heads[2].size}; }
};

/// Operands of three axes have the batch and the heads in one. They are tried with the count that
/// the model had before it joined them, and then as a batch of single heads.
Ints head_counts(const Value& queries, const Sizes& shape, const ObservedShapes& shapes) {
  if (shape.size() == 4) return fixed(shape[1]) ? Ints{shape[1].front()} : Ints();
  const Node* reshape = queries.produced_by("Reshape");
  const auto before = reshape ? shapes.of(*reshape->input(0)) : std::nullopt;
  if (!before || before->size() != 4 || times((*before)[0], (*before)[1]) != shape[0]) return {1};
  return {std::max<std::int64_t>(1, fixed((*before)[1]).value_or(1)), 1};
}

bool find_packings(Block& block, const ObservedShapes& shapes) {
  block.sources.clear();
  for (std::size_t i = 0; i < block.heads.size(); ++i) {
    const auto source = find_source(*block.operands()[i], block.heads[i], i < 2, shapes);
    if (!source) return false;
    block.sources.push_back(*source);
  }
  const auto destination = find_destination(*block.mixing->output(), block.result(), shapes);
  if (destination) block.destination = *destination;
  return destination.has_value();
}

/// Returns why it could not, or "".
std::string find_heads(const Node& softmax, const ObservedShapes& shapes, Block& block) {
  std::array<Sizes, 3> sizes;
  const Sizes scores = shapes.of(*block.product->output()).value_or(Sizes());
  if (scores != shapes.of(*softmax.output())) return "its scores change their shape";
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] = shapes.of(*block.operands()[i]).value_or(Sizes());
    if (sizes[i].size() != 3 && sizes[i].size() != 4) {
      return fmt::format("an operand has {} axes, expected 3 or 4", sizes[i].size());
    }
    if (scores.size() != sizes[i].size() ||
        !std::equal(scores.begin(), scores.end() - 2, sizes[i].begin())) {
      return "its queries, keys and values differ in their batch or their count of heads";
    }
  }
  const Sizes& queries = sizes[0];
  const Sizes& values = sizes[2];
  const bool is_transposed = product_of(*block.product) == ir::Product::plain;
  const Ints counts = head_counts(*block.operands()[0], queries, shapes);
  if (counts.empty() || fixed(queries.back()) < 1 || fixed(values.back()) < 1) {
    return "the count or the size of its heads is not fixed";
  }
  for (const std::int64_t count : counts) {
    Size batch = queries[0];
    for (std::int64_t& size : batch) size /= queries.size() == 3 ? count : 1;
    const Size each = shapes.always(count);
    block.heads = {{{batch, queries.end()[-2], each, queries.back()},
                    {batch, scores.back(), each, queries.back(), is_transposed},
                    {batch, scores.back(), each, values.back()}}};
    if (masks_suit(block, block.heads[0], shapes) && find_packings(block, shapes)) return {};
  }
  return "its mask is not one for each sample or for each head";
}

/// On a GPU, the fused kernel adds the projections' biases while it splits the heads.
Value* take_biases(std::vector<Value*>& packed, const ObservedShapes& shapes, Node& before,
                   Rewriter& rewriter) {
  std::vector<float> numbers;
  std::vector<Value*> unbiased;
  for (Value* operand : packed) {
    const auto [input, bias] = split_bias(*operand, shapes);
    if (!bias) return nullptr;
    unbiased.push_back(input);
    std::ranges::copy(bias->constant()->values<float>(), std::back_inserter(numbers));
  }
  packed = unbiased;
  Tensor all(ElementType::float32, {std::ssize(numbers)});
  std::ranges::copy(numbers, all.values<float>().begin());
  return rewriter.constant(before, std::move(all), "qkv_bias");
}

void write(const Block& block, float scale, Rewriter& rewriter, Context& context) {
  Node& before = *block.destination.value->producer();
  Ints widths;
  for (const Heads& heads : block.heads) widths.push_back(heads.count.front() * heads.size.front());
  std::vector<Value*> packed = pack(block.sources, widths, before, rewriter);
  Value* biases = context.target == Target::cuda
                      ? take_biases(packed, context.shapes, before, rewriter)
                      : nullptr;
  const AttentionBias mask =
      make_bias(block, {packed[0], block.heads[0]}, {packed[1], block.heads[1]},
                block.heads[2].size.front(), block.zeroes_dead_rows, before, rewriter, context);
  Value* result = add_fused(rewriter, before, "MultiHeadAttention",
                            {packed[0], packed[1], packed[2], biases, nullptr, mask.bias},
                            {{"num_heads", block.heads[0].count.front()}, {"scale", scale}})
                      .output();
  if (mask.live_rows) result = rewriter.add(before, "Mul", {result, mask.live_rows});
  result = unpack(*result, block.destination, block.result(), before, rewriter);
  context.replace(*block.destination.value, *result, rewriter);
}

}  // namespace

Outcome fuse_attention(Node& softmax, Rewriter& rewriter, Context& context) {
  if (!looks_like_attention(softmax)) return no_match();
  if (std::string why = why_not_float32(*softmax.input(0)); !why.empty()) return declined(why);
  if (const Node* owner = softmax.graph().owner()) {
    return declined(fmt::format("it is inside {}", describe(*owner)));
  }
  const auto shape = context.shapes.of(*softmax.input(0));
  if (!shape) return declined("the model does not run here, so its shapes could not be seen");
  if (rewriter.opset() < 9) return declined("it needs opset 9; raise it with ferry simplify");
  const OrDeclined<ir::Attention> attention = match_attention(softmax);
  if (!attention) return declined(attention.declined().reason);
  if (attention->axis != -1 && attention->axis != std::ssize(*shape) - 1) {
    return declined(fmt::format("it is over axis {}, and not over the keys", attention->axis));
  }
  Block block{*attention};
  std::string why = settle_scores(block, context.shapes);
  if (why.empty()) why = find_heads(softmax, context.shapes, block);
  if (!why.empty()) return declined(std::move(why));
  const auto scale =
      static_cast<float>(block.scale * block.sources[0].scale * block.sources[1].scale);
  if (!std::isnormal(scale) || scale < 0) return declined(fmt::format("its scale is {}", scale));
  write(block, scale, rewriter, context);
  return rewritten();
}

}  // namespace ferry::passes::fusion
