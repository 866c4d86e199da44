#include "cpu/kernels/stem.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/stem.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/gemm-inl.h"
#include "cpu/kernels/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

constexpr int span = 6;
constexpr int size = Stem::tile_size;
constexpr Index tiles_at_once = Stem::tiles_at_once;

/// A transformed tile is [row of the block][point][two pixels by their channels].
constexpr Index point_floats = 2 * Stem::most_inputs;
constexpr Index half_floats = Stem::points * point_floats;
constexpr Index tile_floats = 2 * half_floats;

/// Sums that have been transformed along their rows: [span][size] vectors for each tile.
constexpr Index halfway_floats = span * size * lanes;

using SixPoints = Interpolation<span>;

/// A vector may be wider than a point. Each store's excess is overwritten by the next.
HWY_NOINLINE void transform_tile(const View& padded, const Run& corner, float* tile) {
  const Index pair = 2 * padded.stride;
  const Index row = padded.dims.w * padded.stride;
  for (Index half = 0; half < 2; ++half) {
    for (Index c = 0; c < pair; c += lanes) {
      const float* from = padded.at(corner.n, 2 * corner.y + half, 2 * corner.x) + c;
      float* to = tile + half * half_floats + c;
      transform_2d<Vector, span, span, SixPoints::input>(
          [&](int y, int x) HWY_ATTR { return load(opaque(from + 2 * y * row) + x * pair); },
          [&](int y, int x, Vector value)
              HWY_ATTR { store(value, to + (y * span + x) * point_floats); });
    }
  }
}

/// One row of points, for as many tiles as the registers hold.
HWY_NOINLINE void multiply_row(const float* tiles, Index pair, const float* weights,
                               float* halfway) {
  Vector sums[tile_vectors][span];
  FERRY_UNROLL
  for (int i = 0; i < tile_vectors * span; ++i) sums[i / span][i % span] = splat(0);
  for (Index k = 0; k < 2 * pair; ++k, weights += span * lanes) {
    const float* inputs = opaque(tiles + (k < pair ? k : half_floats + k - pair));
    FERRY_UNROLL
    for (int x = 0; x < span; ++x) {
      const Vector weight = load(weights + x * lanes);
      FERRY_UNROLL
      for (int t = 0; t < tile_vectors; ++t) {
        sums[t][x] =
            hn::MulAdd(splat(inputs[t * tile_floats + x * point_floats]), weight, sums[t][x]);
      }
    }
  }
  FERRY_UNROLL
  for (int t = 0; t < tile_vectors; ++t) {
    Vector results[size];
    SixPoints::output(sums[t], results);
    FERRY_UNROLL
    for (int x = 0; x < size; ++x) store(results[x], halfway + t * halfway_floats + x * lanes);
  }
}

HWY_INLINE void write_tile(const float* halfway, const Run& corner, Index channel,
                           const Epilogue& epilogue, const View& output) {
  const Index rows = std::min<Index>(size, output.dims.h - corner.y);
  const Index columns = std::min<Index>(size, output.dims.w - corner.x);
  const Index width = output.dims.w;
  const Index first = (corner.n * output.dims.h + corner.y) * width + corner.x;
  const Vector bias = load(epilogue.bias + channel);
  const Vector low = splat(epilogue.activation.low);
  const Vector high = splat(epilogue.activation.high);
  float* to = output.pixel(first) + channel;
  for (Index x = 0; x < columns; ++x, to += output.stride) {
    Vector column[span];
    Vector results[size];
    FERRY_UNROLL
    for (int y = 0; y < span; ++y) column[y] = load(halfway + (y * size + x) * lanes);
    SixPoints::output(column, results);
    FERRY_UNROLL
    for (int y = 0; y < size; ++y) {
      if (y >= rows) continue;
      Vector value = results[y] + bias;
      if (epilogue.residual.data != nullptr)
        value += load(epilogue.residual.pixel(first + y * width + x) + channel);
      store(clamp(value, low, high), to + y * width * output.stride);
      __builtin_prefetch(to + y * width * output.stride + cache_line_floats, 0, 2);
    }
  }
  for (Index y = 0; y < rows; ++y)
    finish(epilogue.activation, output.pixel(first + y * width) + channel, output.stride, columns,
           lanes);
}

}  // namespace

void transform_stem_filters(const float* filters, Index depth, float* result) {
  // In the order in which multiply_row() reads them.
  for (Index k = 0; k < depth; ++k) {
    transform_2d<Vector, Stem::kernel, span, SixPoints::filter>(
        [&](int y, int x)
            HWY_ATTR { return load(filters + ((y * Stem::kernel + x) * depth + k) * lanes); },
        [&](int y, int x, Vector value)
            HWY_ATTR { store(value, result + ((y * depth + k) * span + x) * lanes); });
  }
}

void convolve_stem(const Stem stem, Range tiles) {
  HWY_ALIGN float transformed[tiles_at_once * tile_floats + lanes] = {};
  HWY_ALIGN float halfway[tiles_at_once * halfway_floats];
  const Tiling tiling(size, stem.output.dims);
  const Index pair = 2 * stem.padded.stride;
  while (tiles.size() > 0) {
    Run corners[tiles_at_once];
    Index count = 0;
    for (Range block{tiles.begin, std::min(tiles.begin + tiles_at_once, tiles.end)};
         block.size() > 0;) {
      const Run run = take_run(block, tiling.grid);
      for (Index x = run.x; x < run.x + run.count; ++x, ++count) {
        corners[count] = {run.n, run.y * size, x * size};
        transform_tile(stem.padded, corners[count], transformed + count * tile_floats);
      }
    }
    tiles.begin += count;

    const float* weights = stem.weights;
    for (Index channel = 0; channel < stem.output.dims.c; channel += lanes) {
      for (Index y = 0; y < span; ++y, weights += 2 * pair * span * lanes) {
        for (Index t = 0; t < count; t += tile_vectors) {
          multiply_row(transformed + t * tile_floats + y * span * point_floats, pair, weights,
                       halfway + t * halfway_floats + y * size * lanes);
        }
      }
      for (Index t = 0; t < count; ++t)
        write_tile(halfway + t * halfway_floats, corners[t], channel, stem.epilogue, stem.output);
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void transform_stem_filters(Isa isa, const float* filters, Index depth, float* result) {
  FERRY_FOR_ISA(isa, transform_stem_filters)(filters, depth, result);
}

void convolve(Isa isa, const Stem& stem, Range tiles) {
  FERRY_FOR_ISA(isa, convolve_stem)(stem, tiles);
}

}  // namespace ferry::cpu
#endif
