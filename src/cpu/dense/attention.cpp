// ONNX's own Attention and RotaryEmbedding, of opset 23, with no cache of earlier tokens.
#include <cmath>

#include "cpu/dense/operator.h"

namespace ferry::cpu::dense {
namespace {

using enum Binary;

/// As [batch, heads, tokens, size], which it is already unless it has three axes.
Tensor by_heads(const Call& call, std::size_t index, const char* count_name) {
  const Shape& shape = call.with_rank(index, 3, 4).shape();
  if (shape.size() == 4) return call[index];
  const Index heads = call.node.get_int(count_name, 0);
  if (heads < 1) refuse("its {} is {}, expected 1 or more", count_name, heads);
  return permute(call.context, reshape(call[index], {shape[0], shape[1], heads, shape[2] / heads}),
                 {0, 2, 1, 3});
}

/// Back to the form of the first input.
Tensor joined_heads(const Call& call, const Tensor& y) {
  if (rank(call[0]) == 4) return y;
  const Shape& shape = y.shape();
  return reshape(permute(call.context, y, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Tensor masked(const Call& call, Tensor scores) {
  const Context& context = call.context;
  const Shape shape = scores.shape();
  if (call.has(3)) {
    Tensor mask = cast(context, call.with_rank(3, 1, 4), ElementType::float32);
    if (call[3].type() == ElementType::boolean)
      mask = map(context, mask, [](double is_kept) { return is_kept != 0 ? 0 : -INFINITY; });
    if (mask.shape().back() != 1 && mask.shape().back() < shape[3]) {
      Shape places(shape[3], -1);
      std::iota(places.begin(), places.begin() + mask.shape().back(), 0);
      const Tensor hidden = scalar(context, -INFINITY);
      mask = take(context, mask, rank(mask) - 1, places, &hidden);
    }
    scores = reshape(binary(context, add, scores, mask), shape);
  }
  if (!call.flag("is_causal")) return scores;
  for (Index row = 0; row < product(shape, 0, 3); ++row) {
    float* keys = data(scores) + row * shape[3];
    std::fill(keys + std::min(row % shape[2] + 1, shape[3]), keys + shape[3], -INFINITY);
  }
  return scores;
}

Tensor attend(Call& call) {
  const Context& context = call.context;
  const Tensor q = by_heads(call, 0, "q_num_heads");
  const Tensor k = by_heads(call, 1, "kv_num_heads");
  const Tensor v = by_heads(call, 2, "kv_num_heads");
  const auto [batch, heads, queries] = std::array{q.shape()[0], q.shape()[1], q.shape()[2]};
  const Index groups = k.shape()[1];
  if (groups < 1 || heads % groups != 0)
    refuse("{} heads of keys do not divide {} of queries", groups, heads);
  // The queries of a group are the rows of one product.
  const auto grouped = [&](const Tensor& x) {
    return reshape(x, {x.shape()[0], groups, x.shape()[1] / groups * x.shape()[2], x.shape()[3]});
  };
  const Tensor scale = scalar(context, call.node.get_float("scale", 1 / std::sqrt(q.shape()[3])));
  Tensor scores = reshape(matmul(context, grouped(binary(context, multiply, q, scale)), k, true),
                          {batch, heads, queries, k.shape()[2]});
  if (const float cap = call.node.get_float("softcap", 0); cap > 0)
    scores = map(context, scores, [=](double x) { return cap * std::tanh(x / cap); });
  scores = masked(call, std::move(scores));
  Tensor shares = softmax_of_rows(context, scores);
  // A query that may see nothing gives zeros.
  for (Index keys = k.shape()[2], first = 0; call.has(3) && first < count(scores); first += keys) {
    const std::span row(data(scores) + first, keys);
    if (std::ranges::all_of(row, [](float score) { return score == -INFINITY; }))
      std::fill_n(data(shares) + first, keys, 0);
  }
  return joined_heads(
      call, reshape(matmul(context, grouped(shares), v), {batch, heads, queries, v.shape()[3]}));
}

std::optional<Declined> check_attention(const Node& node) {
  if (node.input(4) || node.input(5) || node.input(6))
    return Declined{"it has earlier keys and values, or their lengths"};
  return only_float32(node);
}

Tensor rotate(Call& call) {
  const Context& context = call.context;
  const Tensor x = by_heads(call, 0, "num_heads");
  const Shape& shape = x.shape();
  const Index stated = call.node.get_int("rotary_embedding_dim", 0);
  const Index half = (stated != 0 ? stated : shape[3]) / 2;
  if (half < 0 || 2 * half > shape[3]) refuse("it rotates {} of {} elements", stated, shape[3]);
  const auto table = [&](std::size_t index) {
    Tensor rows = call[index];
    if (call.has(3)) {
      Shape places = integers(context, call[3]);
      const Index length = call.with_rank(index, 2, 2).shape()[0];
      for (std::int64_t& place : places) place = resolve(place, length, "position");
      rows = take(context, rows, 0, places);
    }
    const bool is_shared = count(rows) == shape[2] * half;
    return reshape(rows, {is_shared ? 1 : shape[0], 1, shape[2], half, 1});
  };
  const Tensor cosines = table(1);
  const Tensor sines = table(2);

  const Index pair_axis = call.flag("interleaved") ? 4 : 3;
  Shape paired{shape[0], shape[1], shape[2], half, half};
  paired[pair_axis] = 2;
  const Tensor pairs = reshape(slice(context, x, 3, 0, 2 * half), paired);
  const auto term = [&](Index side, const Tensor& factors) {
    const Tensor part = slice(context, pairs, pair_axis, side, 1);
    const Tensor column = reshape(part, {shape[0], shape[1], shape[2], half, 1});
    return reshape(binary(context, multiply, column, factors), part.shape());
  };
  const Tensor turned = concat(context,
                               {binary(context, subtract, term(0, cosines), term(1, sines)),
                                binary(context, add, term(0, sines), term(1, cosines))},
                               pair_axis);
  return joined_heads(call, concat(context,
                                   {reshape(turned, {shape[0], shape[1], shape[2], 2 * half}),
                                    slice(context, x, 3, 2 * half, shape[3] - 2 * half)},
                                   3));
}

}  // namespace

Operators attention_operators() {
  return {{"Attention", 3, same_rank, attend, check_attention},
          {"RotaryEmbedding", 3, like_input, rotate, only_float32}};
}

}  // namespace ferry::cpu::dense
