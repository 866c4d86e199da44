// Cutting work into tasks.
#pragma once

#include <string>
#include <utility>

#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// Cuts `total` items into nearly equal parts, each but the last a multiple of `unit`. The first is
/// the largest.
class Split {
 public:
  Split(Index total, Index parts, Index unit = 1)
      : total_(total),
        unit_(unit),
        units_(divide_up(total, unit)),
        parts_(std::min(std::max<Index>(parts, 1), units_)) {}

  Index size() const { return parts_; }
  Index largest() const { return parts_ > 0 ? divide_up(units_, parts_) * unit_ : 0; }
  Range operator[](Index part) const { return {start(part), std::min(start(part + 1), total_)}; }

 private:
  Index start(Index part) const { return divide_up(part * units_, parts_) * unit_; }

  Index total_;
  Index unit_;
  Index units_;
  Index parts_;
};

/// Rounds a stride of 32-bit elements up to an odd number of cache lines, so that rows spread over
/// all cache sets.
constexpr Index spread_stride(Index elements) {
  return (divide_up(elements, cache_line_floats) | 1) * cache_line_floats;
}

/// The largest row block (mc) of direct convolution.
inline Index most_rows_in_block(const Machine& machine) { return 18 * machine.tile.mr; }

/// The number of tasks for light work on this many floats. Several per thread allow work stealing,
/// but each must outweigh its dispatch cost.
inline Index task_count(Index floats, int threads) {
  constexpr Index least_floats = 4096;
  return threads == 1 ? 1 : std::min<Index>(8 * threads, floats / least_floats);
}

/// For light work on a tensor, in whole rows unless they are long.
inline Split split_pixels(const Dims& dims, int threads) {
  constexpr Index long_row = 256;
  return {dims.pixels(), task_count(dims.pixels() * dims.c, threads),
          dims.h > 1 && dims.w > 0 && dims.w < long_row ? dims.w : 1};
}

/// A job that runs `kernel(Range pixels)` over a tensor.
template <typename Kernel>
Job job_over_pixels(std::string name, double flops, const Dims& dims, int threads,
                    const Kernel& kernel) {
  const Split pixels = split_pixels(dims, threads);
  return {std::move(name), flops, pixels.size(), 0,
          [=](Index task, std::byte* /*scratch*/) { kernel(pixels[task]); }};
}

struct PixelsOfTasks {
  Split pixels;

  Range operator()(Index task) const { return pixels[task]; }
};

/// job_over_pixels() for `kernel(input, output, pixels)` on floats, which can then be part of a
/// chain.
template <typename Kernel>
Job job_over_bands(std::string name, double flops, const Operands& operands, const Axis& rows,
                   int threads, const Kernel& kernel) {
  Job job = job_over_pixels(std::move(name), flops, operands.output.dims, threads,
                            [=, input = operands.inputs[0], output = operands.output](
                                Range pixels) { kernel(input, output, pixels); });
  job.band = {rows, [=](const View& input, const View& output, Range pixels,
                        std::byte* /*scratch*/) { kernel(input, output, pixels); }};
  job.pixels_of = PixelsOfTasks{split_pixels(operands.output.dims, threads)};
  return job;
}

/// The fewest parts, from `least` to `most`, to cut each of `pieces` equal pieces of work into, so
/// that the threads finish at nearly the same time. More parts cost more than they share out.
inline Index balanced_parts(Index least, Index pieces, Index most, int threads) {
  const auto time_of = [&](Index parts) {
    constexpr double cost_of_a_part = 0.02;
    return (1 + cost_of_a_part * parts / least) * divide_up(parts * pieces, threads) / parts;
  };
  Index best = least = std::max<Index>(least, 1);
  for (Index parts = least + 1; parts <= std::min(most, least + threads); ++parts) {
    if (time_of(parts) < time_of(best)) best = parts;
  }
  return best;
}

/// A GEMM's tasks: row blocks by panel groups. Consecutive tasks share rows, so a thread keeps to
/// the part of the image that is in its own cache.
struct Grid {
  Split rows;
  Split panels;

  Index size() const { return rows.size() * panels.size(); }
  Range rows_of(Index task) const { return rows[task / panels.size()]; }
  Range panels_of(Index task) const { return panels[task % panels.size()]; }
};

}  // namespace ferry::cpu
