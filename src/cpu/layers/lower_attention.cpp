// ferry::Attention takes Q [..., queries, depth], K [..., depth, keys], V [..., keys, value_depth]
// and perhaps a mask, which broadcast as in MatMul and Add. A `scale` of 0 is 1 / sqrt(depth).
#include <cmath>

#include "base/tensor.h"
#include "cpu/layers/attention.h"
#include "cpu/layers/lowering.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

constexpr std::size_t key_input = 1;

Attention::Sizes check_sizes(const std::vector<Integers>& shapes) {
  const auto require = [&](bool agree, const std::string& what) {
    if (agree) return;
    std::string listed;
    for (const Integers& shape : shapes) listed += (listed.empty() ? "" : ", ") + describe(shape);
    throw Error("the inputs of this attention disagree on " + what + ": they are " + listed);
  };
  const auto broadcast = [&](std::size_t axis, const std::string& what) {
    Index size = 1;
    for (const Integers& shape : shapes) {
      require(size == 1 || shape[axis] == 1 || shape[axis] == size, what);
      if (size == 1) size = shape[axis];
    }
    return size;
  };
  const Integers& q = shapes[0];
  const Integers& k = shapes[1];
  const Integers& v = shapes[2];
  Attention::Sizes sizes{
      broadcast(0, "the batch"), broadcast(1, "the heads"), q[2], k[3], q[3], v[3]};
  require(k[2] == sizes.depth && sizes.depth > 0, "the size of a head");
  require(v[2] == sizes.keys, "the number of keys");
  if (shapes.size() > 3) {
    const Integers& mask = shapes[3];
    if (sizes.queries == 1) sizes.queries = mask[2];
    require(mask[2] == 1 || mask[2] == sizes.queries, "the number of queries");
    require(mask[3] == 1 || mask[3] == sizes.keys, "the number of keys");
  }
  return sizes;
}

OrDeclined<Lowered> lower_attention(const Node& node, const Lowering& lowering) {
  int rank = 0;
  for (std::size_t i = 0; i < node.inputs().size(); ++i) {
    const std::optional<int> own = lowering.operand_rank(node.input(i));
    if (!own || *own > 4 || (i < 3 && *own < 2)) return lowering.unsuitable(node.input(i));
    rank = std::max(rank, *own);
  }
  // Before opset 13, a Softmax spans every axis from the one that it names.
  const auto axis = node.get_int("axis", -1);
  if (axis != -1 && (axis != rank - 1 || lowering.operand_rank(node.input(0)) != rank)) {
    return Declined{"it is part of an attention whose Softmax may span more than the last axis"};
  }

  const Trace trace = [=, &node](Tracer& tracer) {
    std::vector<Integers> shapes;
    std::vector<MatrixSteps> inputs;
    std::vector<BufferId> buffers;
    for (std::size_t i = 0; i < node.inputs().size(); ++i) {
      const MatrixOperand operand(tracer, node.input(i), i == key_input);
      shapes.push_back(operand.shape);
      inputs.push_back(operand.steps);
      buffers.push_back(operand.buffer);
    }
    const Attention::Sizes sizes = check_sizes(shapes);
    const float stated = node.get_float("scale", 0.0F);
    const float scale = stated != 0 ? stated : 1 / std::sqrt(static_cast<float>(sizes.depth));
    const bool zeroes_nan = node.get_int("zeroes_nan", 0) != 0;
    const BufferId result =
        tracer.call(std::make_shared<Attention>(sizes, inputs, scale, zeroes_nan), buffers);

    const Integers written{sizes.batch, sizes.queries, sizes.heads * sizes.value_depth};
    const StridedView by_head =
        StridedView::of(written, Layout::channels_last)
            .reshaped(Integers{sizes.batch, sizes.queries, sizes.heads, sizes.value_depth})
            ->transposed(Integers{0, 2, 1, 3});
    const Integers shape = by_head.shape();
    return Placed{result, *by_head.reshaped(std::span(shape).last(rank))};
  };
  return Lowered{nullptr, node.inputs(), rank, rank, Layout::channels_last, trace};
}

}  // namespace

Operators attention_operators() {
  return {{"ferry::Attention", lower_attention, Need::channels_last, AtRegionEnd::keep}};
}

}  // namespace ferry::cpu
