#include "cpu/layers/attention.h"

#include <cmath>

#include "cpu/kernels/int8/rows.h"
#include "cpu/kernels/normalize.h"

namespace ferry::cpu {
namespace {

/// For each sequence, the keys up to the last that any query gives weight to.
class Lengths : public Layer {
 public:
  Lengths(const Attention::Sizes& sizes, const MatrixSteps& mask) : sizes_(sizes), mask_(mask) {}

  Dims output_dims(std::span<const Dims> /*inputs*/) const override { return {.n = sizes_.batch}; }

  Job schedule(const Operands& operands, const Machine& machine, int /*threads*/) const override {
    const auto run = [sizes = sizes_, mask = Matrices(mask_, operands.inputs[0]),
                      isa = machine.cpu.isa,
                      output = operands.output](Index batch, std::byte* /*scratch*/) {
      constexpr float masking = 9000;  // The mildest mask in use is -10000.
      Index length = 1;
      for (Index query = 0; query < (mask.row_step == 0 ? 1 : sizes.queries); ++query) {
        const float* row = mask.row(batch, 0, query);
        Index end = sizes.keys;
        const float open = length < end ? find_extremes(isa, row, nullptr, end).high : 0;
        while (end > length && row[end - 1] < open - masking) --end;
        length = end;
      }
      *output.pixel(batch) = static_cast<float>(length);
    };
    return {.kernel = "lengths", .tasks = sizes_.batch, .run = run};
  }

 private:
  Attention::Sizes sizes_;
  MatrixSteps mask_;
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
  LiveRows live;

  Index scratch_floats() const {
    return keys.size() + values.size() +
           rows_at_once * (keys.result_stride() + values.result_stride());
  }

  void attend(Index batch, Index head, Range queries, float* packed_keys) const {
    const auto& [q, k, v, mask] = inputs;
    float* packed_values = packed_keys + keys.size();
    float* scores = packed_values + values.size();
    float* sums = scores + rows_at_once * keys.result_stride();
    const Index length = live.length_of(batch, sizes.keys);
    queries.end = std::min(queries.end, live.length_of(batch, sizes.queries));
    if (queries.size() <= 0) return;
    keys.pack(k, batch, head, {sizes.depth, length}, packed_keys);
    values.pack(v, batch, head, {length, sizes.value_depth}, packed_values);

    std::array<const float*, rows_at_once> table;
    std::array<float, rows_at_once> totals;
    const Split blocks(queries.size(), divide_up(queries.size(), rows_at_once));
    for (Index block = 0; block < blocks.size(); ++block) {
      const Index first = queries.begin + blocks[block].begin;
      const Index rows = blocks[block].size();
      keys.gemm_rows(q.row(batch, head, first), q.row_step, rows, table.data(),
                     {sizes.depth, length}, packed_keys, scores, keys.result_stride());
      for (Index row = 0; row < rows; ++row) {
        totals[row] =
            exponentiate(isa, {scores + row * keys.result_stride(), length, scale,
                               mask.row(batch, head, first + row), mask.column_step == 0});
      }
      values.gemm_rows(scores, keys.result_stride(), rows, table.data(),
                       {length, sizes.value_depth}, packed_values, sums, values.result_stride());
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

std::optional<Layer::KeyMask> Attention::key_mask() const {
  const Index length = sizes_.keys;
  if (inputs_.size() < 4 || length < 2 || sizes_.queries != length || sizes_.batch == 0)
    return std::nullopt;
  for (std::size_t i = 0; i < 3; ++i) {
    const auto& [origin, steps] = inputs_[i];
    const std::size_t tokens = i == 1 ? 3 : 2;
    if (origin.pixels != 0 || steps[0].pixels != (sizes_.batch > 1 ? length : 0) ||
        steps[1].pixels != 0 || steps[tokens] != Step{1, 0} || steps[5 - tokens].pixels != 0) {
      return std::nullopt;
    }
  }
  const auto& [origin, steps] = inputs_[3];
  if (steps[1] != Step{} || steps[3] != Step{0, 1}) return std::nullopt;
  return KeyMask{sizes_.batch,
                 length,
                 {sizes_.batch, length, origin.pixels, origin.channels, steps[0].pixels,
                  steps[0].channels, steps[2].pixels, steps[2].channels},
                 std::make_shared<Lengths>(sizes_, inputs_[3])};
}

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
            zeroes_nan_,
            operands.live};
  for (std::size_t i = 0; i < inputs_.size(); ++i)
    head.inputs[i] = {inputs_[i], operands.inputs[i]};

  // Each task packs its own K and V, so a head is split only when there are too few heads.
  const Index heads = sizes_.batch * sizes_.heads;
  const Split queries(sizes_.queries,
                      balanced_parts(1, heads, sizes_.queries / rows_at_once, threads));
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
