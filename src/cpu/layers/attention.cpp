#include "cpu/layers/attention.h"

#include <cmath>

#include "cpu/kernels/normalize.h"
#include "cpu/kernels/transpose.h"
#include "cpu/layers/filters.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

constexpr Index most_queries = 24;  // At a time.

/// One matrix for each head of each batch.
struct Matrices {
  const float* data = nullptr;
  Index batch_step = 0;
  Index head_step = 0;
  Index row_step = 0;
  Index column_step = 0;

  const float* row(Index batch, Index head, Index index = 0) const {
    return data + batch * batch_step + head * head_step + index * row_step;
  }
};

/// K or V, packed as the GEMM's B.
class PackedMatrix {
 public:
  PackedMatrix(Index depth, Index columns, const Machine& machine)
      : machine_(machine),
        depth_(depth),
        stride_(spread_stride(columns)),
        panels_(lay_out_panels({.outputs = columns, .inputs = depth}, machine.tile)) {}

  Index size() const { return depth_ * stride_; }
  Index result_stride() const { return stride_; }

  void pack(const Matrices& matrices, Index batch, Index head, float* packed) const {
    for (const Panel& panel : panels_) {
      const Index width = panel.vectors * machine_.tile.lanes;
      const float* from = matrices.row(batch, head) + panel.outputs.begin * matrices.column_step;
      float* to = packed + panel.outputs.begin * depth_;
      if (matrices.column_step > 1) {
        transpose(machine_.cpu.isa, panel.outputs.size(), depth_, from, matrices.column_step, to,
                  width);
        continue;
      }
      for (Index row = 0; row < depth_; ++row) {
        std::copy_n(from + row * matrices.row_step, panel.outputs.size(), to + row * width);
      }
    }
  }

  /// `table` has room for a pointer to each row.
  void gemm_rows(const float* first, Index step, Index rows, const float** table,
                 const float* packed, float* result) const {
    for (Index row = 0; row < rows; ++row) table[row] = first + row * step;
    for (const Panel& panel : panels_) {
      machine_.f32->gemm(
          {.rows = rows,
           .vectors = panel.vectors,
           .depth = depth_,
           .a = table,
           .b = packed + panel.outputs.begin * depth_,
           .c = result + panel.outputs.begin,
           .c_stride = stride_,
           .kc = choose_kc(machine_.cpu, machine_.tile, most_queries, panel.vectors)});
    }
  }

 private:
  Machine machine_;
  Index depth_;
  Index stride_;
  std::vector<Panel> panels_;
};

struct Head {
  Isa isa;
  Attention::Sizes sizes;
  std::array<Matrices, 4> inputs;
  View output;
  PackedMatrix keys;
  PackedMatrix values;
  float scale;
  bool zeroes_nan;

  Index scratch_floats() const {
    return keys.size() + values.size() +
           most_queries * (keys.result_stride() + values.result_stride());
  }

  void attend(Index batch, Index head, Range queries, float* packed_keys) const {
    const auto& [q, k, v, mask] = inputs;
    float* packed_values = packed_keys + keys.size();
    float* scores = packed_values + values.size();
    float* sums = scores + most_queries * keys.result_stride();
    keys.pack(k, batch, head, packed_keys);
    values.pack(v, batch, head, packed_values);

    std::array<const float*, most_queries> table;
    std::array<float, most_queries> totals;
    const Split blocks(queries.size(), divide_up(queries.size(), most_queries));
    for (Index block = 0; block < blocks.size(); ++block) {
      const Index first = queries.begin + blocks[block].begin;
      const Index rows = blocks[block].size();
      keys.gemm_rows(q.row(batch, head, first), q.row_step, rows, table.data(), packed_keys,
                     scores);
      for (Index row = 0; row < rows; ++row) {
        totals[row] =
            exponentiate(isa, {scores + row * keys.result_stride(), sizes.keys, scale,
                               mask.row(batch, head, first + row), mask.column_step == 0});
      }
      values.gemm_rows(scores, keys.result_stride(), rows, table.data(), packed_values, sums);
      for (Index row = 0; row < rows; ++row) {
        float* to = output.at(batch, 0, first + row) + head * sizes.value_depth;
        if (zeroes_nan && std::isnan(totals[row])) {
          std::fill_n(to, sizes.value_depth, 0.0F);
        } else {
          scale_exactly(isa, sums + row * values.result_stride(), 1 / totals[row],
                        sizes.value_depth, to);
        }
      }
    }
  }
};

}  // namespace

Job Attention::schedule(const Operands& operands, const Machine& machine, int threads) const {
  if (sizes_.keys == 0) {  // A sum of no values.
    return job_over_pixels("attention", 0, operands.output.dims, 1,
                           [output = operands.output](Range pixels) {
                             for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel)
                               std::fill_n(output.pixel(pixel), output.dims.c, 0.0F);
                           });
  }
  Head head{machine.cpu.isa,
            sizes_,
            {},
            operands.output,
            {sizes_.depth, sizes_.keys, machine},
            {sizes_.keys, sizes_.value_depth, machine},
            scale_,
            zeroes_nan_};
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const auto& [origin, steps] = inputs_[i];
    const Index stride = operands.inputs[i].stride;
    head.inputs[i] = {operands.inputs[i].data + origin.elements(stride), steps[0].elements(stride),
                      steps[1].elements(stride), steps[2].elements(stride),
                      steps[3].elements(stride)};
  }

  // Each task packs its own K and V, so a head is split only when there are too few heads.
  const Index heads = sizes_.batch * sizes_.heads;
  const Index wanted = threads == 1 ? 1 : divide_up(3 * threads, std::max<Index>(heads, 1));
  const Split queries(sizes_.queries, wanted, most_queries);
  return {.kernel = "attention",
          .flops = 2.0 * heads * sizes_.queries * sizes_.keys * (sizes_.depth + sizes_.value_depth),
          .tasks = heads * queries.size(),
          .scratch_bytes = head.scratch_floats() * static_cast<Index>(sizeof(float)),
          .run = [=](Index task, std::byte* scratch) {
            const Index index = task / queries.size();
            head.attend(index / head.sizes.heads, index % head.sizes.heads,
                        queries[task % queries.size()], reinterpret_cast<float*>(scratch));
          }};
}

}  // namespace ferry::cpu
