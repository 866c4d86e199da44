// Batches of matrices that are read where they lie, for attention and for MatMul.
#pragma once

#include <array>

#include "cpu/kernels/transpose.h"
#include "cpu/layers/filters.h"
#include "cpu/layers/split.h"
#include "cpu/layers/tracer.h"

namespace ferry::cpu {

/// Of the left side, so that their results stay in cache.
constexpr Index rows_at_once = 24;

/// Strides for batch, head, row and column; zero on a broadcast axis. The column stride is 1,
/// except in a right side, where the row stride may be instead.
struct MatrixSteps {
  Step origin;
  std::array<Step, 4> steps;
};

/// An operand of at most four axes, copied if it cannot be read as it lies.
struct MatrixOperand {
  BufferId buffer = no_buffer;
  Integers shape;  ///< Of four axes.
  MatrixSteps steps;

  MatrixOperand(Tracer& tracer, const Value* value, bool either_way_round);
};

/// One matrix for each head of each batch.
struct Matrices {
  const float* data = nullptr;
  Index batch_step = 0;
  Index head_step = 0;
  Index row_step = 0;
  Index column_step = 0;

  Matrices() = default;
  Matrices(const MatrixSteps& input, const View& buffer)
      : data(buffer.data + input.origin.elements(buffer.stride)),
        batch_step(input.steps[0].elements(buffer.stride)),
        head_step(input.steps[1].elements(buffer.stride)),
        row_step(input.steps[2].elements(buffer.stride)),
        column_step(input.steps[3].elements(buffer.stride)) {}

  const float* row(Index batch, Index head, Index index = 0) const {
    return data + batch * batch_step + head * head_step + index * row_step;
  }
};

struct Extent {
  Index rows = 0;
  Index columns = 0;
};

/// A matrix that is computed as the model runs, packed as the GEMM's B.
class PackedMatrix {
 public:
  PackedMatrix(Index depth, Index columns, const Machine& machine)
      : machine_(machine),
        depth_(depth),
        stride_(spread_stride(columns)),
        panels_(lay_out_panels({.outputs = columns, .inputs = depth}, machine.tile)) {}

  Index size() const { return depth_ * stride_; }
  Index result_stride() const { return stride_; }

  /// `live` holds the rows and the columns that are needed, from the first.
  void pack(const Matrices& matrices, Index batch, Index head, Extent live, float* packed) const {
    for (const Panel& panel : panels_) {
      const Index columns = std::min(panel.outputs.end, live.columns) - panel.outputs.begin;
      if (columns <= 0) break;
      const Index width = panel.vectors * machine_.tile.lanes;
      const float* from = matrices.row(batch, head) + panel.outputs.begin * matrices.column_step;
      float* to = packed + panel.outputs.begin * depth_;
      if (matrices.column_step > 1) {
        transpose(machine_.cpu.isa, columns, live.rows, from, matrices.column_step, to, width);
        continue;
      }
      for (Index row = 0; row < live.rows; ++row)
        std::copy_n(from + row * matrices.row_step, columns, to + row * width);
    }
  }

  /// `table` has room for a pointer to each row.
  void gemm_rows(const float* first, Index step, Index rows, const float** table, Extent live,
                 const float* packed, float* result, Index result_stride) const {
    for (Index row = 0; row < rows; ++row) table[row] = first + row * step;
    for (const Panel& panel : panels_) {
      if (panel.outputs.begin >= live.columns) break;
      machine_.f32->gemm(
          {.rows = rows,
           .vectors = panel.vectors,
           .depth = live.rows,
           .a = table,
           .b = packed + panel.outputs.begin * depth_,
           .c = result + panel.outputs.begin,
           .c_stride = result_stride,
           .kc = choose_kc(machine_.cpu, machine_.tile, rows_at_once, panel.vectors)});
    }
  }

 private:
  Machine machine_;
  Index depth_;
  Index stride_;
  std::vector<Panel> panels_;
};

}  // namespace ferry::cpu
