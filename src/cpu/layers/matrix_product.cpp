#include "cpu/layers/matrix_product.h"

#include "base/tensor.h"
#include "cpu/layers/matrices.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

/// It writes [batch, heads, rows, columns].
class MatrixProduct : public Layer {
 public:
  MatrixProduct(const MatrixSteps& left, const MatrixSteps& right, Index depth, const Dims& output)
      : left_(left), right_(right), depth_(depth), output_(output) {}

  Dims output_dims(std::span<const Dims> /*inputs*/) const override { return output_; }

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    const Index matrices = output_.n * output_.h;
    const Extent whole{depth_, output_.c};
    const PackedMatrix packed(depth_, output_.c, machine);
    const Split parts(output_.w, balanced_parts(1, matrices, output_.w / rows_at_once, threads));
    const auto run = [=, left = Matrices(left_, operands.inputs[0]),
                      right = Matrices(right_, operands.inputs[1]),
                      output = operands.output](Index task, std::byte* scratch) {
      const Index batch = task / parts.size() / output.dims.h;
      const Index head = task / parts.size() % output.dims.h;
      auto* panels = reinterpret_cast<float*>(scratch);
      packed.pack(right, batch, head, whole, panels);
      std::array<const float*, rows_at_once> table;
      for (Range rows = parts[task % parts.size()]; rows.size() > 0; rows.begin += rows_at_once) {
        packed.gemm_rows(left.row(batch, head, rows.begin), left.row_step,
                         std::min(rows.size(), rows_at_once), table.data(), whole, panels,
                         output.at(batch, head, rows.begin), output.stride);
      }
    };
    return {"product", 2.0 * output_.pixels() * output_.c * depth_, matrices * parts.size(),
            packed.size() * Index{sizeof(float)}, run};
  }

 private:
  MatrixSteps left_;
  MatrixSteps right_;
  Index depth_;
  Dims output_;
};

/// In an attention that was not fused, the large scores would be copied out of the region and back.
bool is_beside_softmax(const Node& node) {
  constexpr int most_steps = 8;
  const Node* before = &node;
  const Node* after = &node;
  for (int step = 0; step < most_steps; ++step) {
    if (step < 3) before = before && before->input(0) ? before->input(0)->producer() : nullptr;
    after = after && after->output() ? after->output()->only_user() : nullptr;
    if ((before && before->is("Softmax")) || (after && after->is("Softmax"))) return true;
  }
  return false;
}

}  // namespace

OrDeclined<Lowered> lower_matrix_product(const Node& node, const Lowering& lowering) {
  int rank = 0;
  for (const Value* input : {node.input(0), node.input(1)}) {
    if (!lowering.rank(input)) return lowering.unsuitable(input);
    rank = std::max(rank, *lowering.rank(input));
  }
  if (is_beside_softmax(node)) return Declined{"it is part of an attention that is not fused"};
  const Trace trace = [=, &node](Tracer& tracer) {
    const MatrixOperand left(tracer, node.input(0), false);
    const MatrixOperand right(tracer, node.input(1), true);
    const auto broadcasts = [&](int axis) {
      return left.shape[axis] == right.shape[axis] || left.shape[axis] == 1 ||
             right.shape[axis] == 1;
    };
    if (left.shape[3] != right.shape[2] || !broadcasts(0) || !broadcasts(1)) {
      throw Error(describe(tracer.shape(node.input(0))) + " cannot be multiplied by " +
                  describe(tracer.shape(node.input(1))));
    }
    const auto size = [&](int axis) { return (left.shape[axis] == 1 ? right : left).shape[axis]; };
    const Integers shape{size(0), size(1), left.shape[2], right.shape[3]};
    const auto product = std::make_shared<MatrixProduct>(left.steps, right.steps, left.shape[3],
                                                         dims_of(shape, Layout::channels_last));
    return Placed{
        tracer.call(product, {left.buffer, right.buffer}),
        *StridedView::of(shape, Layout::channels_last).reshaped(std::span(shape).last(rank))};
  };
  return Lowered{nullptr, {node.input(0), node.input(1)}, rank, rank, Layout::channels_last, trace};
}

}  // namespace ferry::cpu
