#include "cpu/layers/planar.h"

#include "cpu/kernels/transpose.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

/// Calls `convert(n, Range pixels)` for pieces of each image that stay in cache.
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

/// transpose(), which also converts between int8 and the engine's uint8.
template <typename T>
void convert(Isa isa, bool is_signed, Index rows, Index columns, const T* from, Index from_stride,
             T* to, Index to_stride) {
  if constexpr (std::is_same_v<T, float>) {
    transpose(isa, rows, columns, from, from_stride, to, to_stride);
  } else {
    transpose(isa, rows, columns, from, from_stride, to, to_stride, is_signed ? 128 : 0);
  }
}

/// Treats Layout::channels_last as a batch of 1x1 images.
Dims as_planes(const Dims& dims, Layout layout) {
  return layout == Layout::channels_last ? Dims{.n = dims.pixels(), .c = dims.c} : dims;
}

}  // namespace

Dims Load::output_dims(std::span<const Dims> /*inputs*/) const {
  if (!prepadding_) return dims_;
  return {dims_.n, prepadding_->y.pad_begin + dims_.h + prepadding_->y.pad_end,
          prepadding_->x.pad_begin + dims_.w + prepadding_->x.pad_end, dims_.c};
}

template <typename T>
Job Load::schedule_for(const HostTensors* host, const ViewOf<T>& output, Isa isa,
                       int threads) const {
  const Dims dims = as_planes(dims_, layout_);
  const Index plane = dims.h * dims.w;
  const auto load = [=, source = source_, is_signed = is_signed_](Index n, Range pixels, T* to) {
    const void* whole = source.constant != nullptr ? source.constant : host->inputs[source.input];
    const T* from = static_cast<const T*>(whole) + n * dims.c * plane + pixels.begin;
    convert(isa, is_signed, dims.c, pixels.size(), from, plane, to, output.stride);
  };
  if (!prepadding_ || layout_ == Layout::channels_last) {
    return job_over_planes(dims, threads, [=](Index n, Range pixels) {
      load(n, pixels, output.pixel(n * plane + pixels.begin));
    });
  }

  const Index top = prepadding_->y.pad_begin;
  const Index left = prepadding_->x.pad_begin;
  const auto fill = [=](const ViewOf<T>& padded, Range pixels) {
    while (pixels.size() > 0) {
      const Run run = take_run(pixels, padded.dims);
      std::fill_n(padded.at(run.n, run.y, run.x), run.count * padded.stride, T{});
      const Range columns{std::max(run.x, left), std::min(run.x + run.count, left + dims.w)};
      if (run.y < top || run.y >= top + dims.h || columns.size() <= 0) continue;
      const Index first = (run.y - top) * dims.w + columns.begin - left;
      load(run.n, {first, first + columns.size()}, padded.at(run.n, run.y, columns.begin));
    }
  };
  Job job = job_over_pixels("transpose", 0, output.dims, threads,
                            [=](Range pixels) { fill(output, pixels); });
  if constexpr (std::is_same_v<T, float>) {
    job.band.run = [=](const View& /*input*/, const View& padded, Range pixels,
                       std::byte* /*scratch*/) { fill(padded, pixels); };
  }
  return job;
}

Job Load::schedule(const Operands& operands, const Machine& machine, int threads) const {
  return operands.visit([&](const auto& /*inputs*/, const auto& output) {
    return schedule_for(operands.host, output, machine.cpu.isa, threads);
  });
}

Job Store::schedule(const Operands& operands, const Machine& machine, int threads) const {
  return operands.visit([&]<typename T>(const auto& inputs, const ViewOf<T>& /*output*/) {
    const ViewOf<T> input = inputs[0];
    const Dims dims = as_planes(input.dims, layout_);
    const Index plane = dims.h * dims.w;
    const auto store = [=, isa = machine.cpu.isa, is_signed = is_signed_, host = operands.host,
                        target = target_](Index n, Range pixels) {
      convert<T>(isa, is_signed, pixels.size(), dims.c, input.pixel(n * plane + pixels.begin),
                 input.stride,
                 static_cast<T*>(host->outputs[target]) + n * dims.c * plane + pixels.begin, plane);
    };
    return job_over_planes(dims, threads, store);
  });
}

}  // namespace ferry::cpu
