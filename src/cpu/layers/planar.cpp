#include "cpu/layers/planar.h"

#include "cpu/kernels/transpose.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

/// Calls `convert(n, Range pixels)` for pieces of each picture that stay in cache.
template <typename Convert>
Job job_over_planes(const Dims& dims, int threads, Convert convert) {
  const Dims planes{dims.n, 1, dims.h * dims.w, dims.c};
  return job_over_pixels("transpose", 0, planes, threads, [=](Range pixels) {
    constexpr Index piece_floats = 32 << 10;
    const Index piece = round_up(piece_floats / std::max<Index>(planes.c, 1) + 1, 64);
    while (pixels.size() > 0) {
      const Run run = take_run(pixels, planes);
      for (Index x = run.x; x < run.x + run.count; x += piece) {
        convert(run.n, Range{x, std::min(x + piece, run.x + run.count)});
      }
    }
  });
}

/// transpose(), which on the way turns int8 into the engine's bytes, or back.
template <typename T>
void convert(Isa isa, bool is_signed, Index rows, Index columns, const T* from, Index from_stride,
             T* to, Index to_stride) {
  if constexpr (std::is_same_v<T, float>) {
    transpose(isa, rows, columns, from, from_stride, to, to_stride);
  } else {
    transpose(isa, rows, columns, from, from_stride, to, to_stride, is_signed ? 128 : 0);
  }
}

/// `picture(n)` gives the address of a picture's first plane.
template <typename T, typename Picture>
Job to_planes(const ViewOf<T>& input, bool is_signed, Isa isa, int threads, Picture picture) {
  const Index plane = input.dims.h * input.dims.w;
  return job_over_planes(input.dims, threads, [=](Index n, Range pixels) {
    convert<T>(isa, is_signed, pixels.size(), input.dims.c, input.pixel(n * plane + pixels.begin),
               input.stride, picture(n) + pixels.begin, plane);
  });
}

/// Flatten, or a Reshape that does the same.
class Flatten : public Layer {
 public:
  /// The sizes that a Reshape states; -1 for any.
  Flatten(Index rows, Index columns) : rows_(rows), columns_(columns) {}

  Abilities abilities() const override { return {.selects = true}; }

  Dims output_dims(std::span<const Dims> inputs) const override {
    const Dims flat{.n = inputs[0].n, .c = inputs[0].c * inputs[0].h * inputs[0].w};
    if ((rows_ >= 0 && rows_ != flat.n) || (columns_ >= 0 && columns_ != flat.c)) {
      throw Error("an input of " + std::to_string(flat.n) + " by " + std::to_string(flat.c) +
                  " elements does not fit the shape [" + std::to_string(rows_) + "," +
                  std::to_string(columns_) + "]; the model needs the size that it was made for");
    }
    return flat;
  }

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    return operands.visit([&](const auto& inputs, const auto& output) {
      return to_planes(inputs[0], false, machine.isa, threads,
                       [=](Index n) { return output.pixel(n); });
    });
  }

 private:
  Index rows_;
  Index columns_;
};

/// Whether a Reshape to [rows, columns] is known to keep the batch axis.
bool keeps_batch(const Value& input, Index rows, Index columns) {
  if (!input.shape || input.shape->size() < 2) return false;
  const Dims dims = dims_of(*input.shape);
  const bool size_known = dims.c > 0 && dims.h > 0 && dims.w > 0;
  return (rows > 0 && rows == dims.n) || (size_known && columns == dims.c * dims.h * dims.w);
}

}  // namespace

Dims Load::output_dims(std::span<const Dims> /*inputs*/) const {
  if (!frame_) return dims_;
  return {dims_.n, frame_->y.pad_begin + dims_.h + frame_->y.pad_end,
          frame_->x.pad_begin + dims_.w + frame_->x.pad_end, dims_.c};
}

template <typename T>
Job Load::schedule_for(const ViewOf<T>& output, Isa isa, int threads) const {
  const Dims dims = dims_;
  const Index plane = dims.h * dims.w;
  const auto load = [=, source = source_, is_signed = is_signed_](Index n, Range pixels, T* to) {
    const T* from = static_cast<const T*>(*source) + n * dims.c * plane + pixels.begin;
    convert(isa, is_signed, dims.c, pixels.size(), from, plane, to, output.stride);
  };
  if (!frame_) {
    return job_over_planes(dims, threads, [=](Index n, Range pixels) {
      load(n, pixels, output.pixel(n * plane + pixels.begin));
    });
  }

  const Index top = frame_->y.pad_begin;
  const Index left = frame_->x.pad_begin;
  return job_over_pixels("transpose", 0, output.dims, threads, [=](Range pixels) {
    while (pixels.size() > 0) {
      const Run run = take_run(pixels, output.dims);
      std::fill_n(output.at(run.n, run.y, run.x), run.count * output.stride, T{});
      const Range columns{std::max(run.x, left), std::min(run.x + run.count, left + dims.w)};
      if (run.y < top || run.y >= top + dims.h || columns.size() <= 0) continue;
      const Index first = (run.y - top) * dims.w + columns.begin - left;
      load(run.n, {first, first + columns.size()}, output.at(run.n, run.y, columns.begin));
    }
  });
}

Job Load::schedule(const Operands& operands, const Machine& machine, int threads) const {
  return operands.visit([&](const auto& /*inputs*/, const auto& output) {
    return schedule_for(output, machine.isa, threads);
  });
}

Job Store::schedule(const Operands& operands, const Machine& machine, int threads) const {
  return operands.visit([&]<typename T>(const auto& inputs, const ViewOf<T>& /*output*/) {
    const Index size = inputs[0].dims.h * inputs[0].dims.w * inputs[0].dims.c;
    return to_planes(
        inputs[0], is_signed_, machine.isa, threads,
        [size, target = target_](Index n) { return static_cast<T*>(*target) + n * size; });
  });
}

std::optional<Lowered> lower_flatten(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.rank(node.input(0));
  if (!rank) return std::nullopt;
  Index rows = -1;
  Index columns = -1;
  if (node.op == "Flatten") {
    const auto axis = node.attribute<std::int64_t>("axis", 1);
    if (axis != 1 && axis != 1 - *rank) return std::nullopt;
  } else {
    const std::span<const std::int64_t> shape = lowering.integers(node.input(1));
    if (shape.size() != 2 || shape[1] == 0) return std::nullopt;
    const bool copies_batch = shape[0] == 0 && node.attribute<std::int64_t>("allowzero", 0) == 0;
    if (!copies_batch && !keeps_batch(lowering.value(node.input(0)), shape[0], shape[1])) {
      return std::nullopt;
    }
    rows = copies_batch ? -1 : shape[0];
    columns = shape[1];
  }
  return Lowered{std::make_unique<Flatten>(rows, columns), {node.input(0)}, *rank, 2};
}

}  // namespace ferry::cpu
