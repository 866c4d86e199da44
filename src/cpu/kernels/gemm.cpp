#include "cpu/kernels/gemm.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <utility>

#include "base/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

// The sums, one row of B and one element of A must fit in the registers, of which there are 32
// or 16.
constexpr int tile_rows = 6;
constexpr int tile_vectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int unroll = 4;

/// Fetches the next block of B into L2, evenly over the work on this one. Weights come from main
/// memory, and with few rows the product would otherwise spend half of its time waiting for them.
struct Prefetcher {
  std::uintptr_t next = 0;
  Index lines = 0;  ///< For each unrolled step.
  Index step = 0;

  HWY_INLINE void advance() {
    for (Index line = 0; line < lines; ++line, next += step) {
      __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);  // NOLINT(*-int-to-ptr)
    }
  }
};

template <int Rows, int Vectors>
HWY_INLINE void add_outer_product(Vector (&sums)[Rows][Vectors], const float* (&a)[Rows], Index k,
                                  const float* b) {
  Vector weights[Vectors];
  FERRY_UNROLL
  for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v * lanes);
  FERRY_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const Vector value = splat(a[r][k]);
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(value, weights[v], sums[r][v]);
  }
}

template <int Rows, int Vectors>
HWY_NOINLINE void multiply_tile(const Gemm& gemm, Index row, Prefetcher& shared_prefetcher) {
  Vector sums[Rows][Vectors];
  FERRY_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const Vector bias = gemm.bias != nullptr ? load(gemm.bias + v * lanes) : splat(0);
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) sums[r][v] = bias;
  }
  if (gemm.residual != nullptr) {
    const float* residual = gemm.residual + row * gemm.residual_stride;
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) {
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const float* from = residual + r * gemm.residual_stride + v * lanes;
        sums[r][v] += load(from);
        if (v * lanes % cache_line_floats == 0)
          __builtin_prefetch(from + Rows * gemm.residual_stride, 0, 3);
      }
    }
  }
  float* c = gemm.c + row * gemm.c_stride;
  const Index c_stride = gemm.c_stride;
  FERRY_UNROLL
  for (int r = 0; r < Rows; ++r) {
    FERRY_UNROLL
    for (int i = 0; i < Vectors * lanes; i += cache_line_floats)
      __builtin_prefetch(c + r * c_stride + i, 0, 3);
  }

  Prefetcher prefetcher = shared_prefetcher;
  const float* b = gemm.b;
  const Index depth = gemm.depth;
  for (Index tap = 0; tap < gemm.taps; ++tap) {
    const float* a[Rows];
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) a[r] = gemm.a[tap * gemm.rows + row + r] + gemm.a_offset;
    Index k = 0;
    for (; k + unroll <= depth; k += unroll) {
      prefetcher.advance();
      FERRY_UNROLL
      for (int u = 0; u < unroll; ++u, b += Vectors * lanes) add_outer_product(sums, a, k + u, b);
    }
    for (; k < depth; ++k, b += Vectors * lanes) add_outer_product(sums, a, k, b);
  }
  shared_prefetcher.next = prefetcher.next;

  if (gemm.activation.low != -INFINITY || gemm.activation.high != INFINITY) {
    const Vector low = splat(gemm.activation.low);
    const Vector high = splat(gemm.activation.high);
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) {
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = clamp(sums[r][v], low, high);
    }
  }
  FERRY_UNROLL
  for (int r = 0; r < Rows; ++r) {
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) store(sums[r][v], c + r * c_stride + v * lanes);
  }
}

using TileKernel = void (*)(const Gemm&, Index, Prefetcher&);

template <int... Indices>
constexpr std::array<TileKernel, sizeof...(Indices)> list_tile_kernels(
    std::integer_sequence<int, Indices...>) {
  return {multiply_tile<Indices % tile_rows + 1, Indices / tile_rows + 1>...};
}

constexpr auto tile_kernels =
    list_tile_kernels(std::make_integer_sequence<int, tile_rows * tile_vectors>());

/// Multiplies every row by a block of B that is small enough to stay in cache meanwhile.
void multiply_block(const Gemm& gemm) {
  const int tiles = divide_up(gemm.rows, tile_rows);
  const Index row_bytes = gemm.vectors * lanes * sizeof(float);
  const int bytes_per_step = divide_up(unroll * row_bytes, tiles);
  Prefetcher prefetcher;
  prefetcher.next = reinterpret_cast<std::uintptr_t>(gemm.b) +
                    std::max<Index>(gemm.taps * gemm.depth * row_bytes, 0);
  prefetcher.lines = divide_up(bytes_per_step, cache_line_bytes);
  prefetcher.step = bytes_per_step / static_cast<int>(prefetcher.lines);

  // Tiles differ by one row at most: a last tile of one or two rows would be slow.
  const int fewest_rows = static_cast<int>(gemm.rows) / tiles;
  const int taller_tiles = static_cast<int>(gemm.rows) % tiles;
  for (Index tile = 0, row = 0; tile < tiles; ++tile) {
    const Index rows = fewest_rows + (tile < taller_tiles ? 1 : 0);
    tile_kernels[(gemm.vectors - 1) * tile_rows + rows - 1](gemm, row, prefetcher);
    finish(gemm.activation, gemm.c + row * gemm.c_stride, gemm.c_stride, rows,
           gemm.vectors * lanes);
    row += rows;
  }
}

}  // namespace

constexpr RegisterTile register_tile = {lanes, tile_rows, tile_vectors};

void multiply(const Gemm& gemm) {
  const Index block_depth = 256;
  if (gemm.taps * gemm.depth <= block_depth) return multiply_block(gemm);

  // A block is several short taps, or a part of a long one. C carries the sums between blocks.
  const Index taps_per_block = std::max<Index>(1, block_depth / gemm.depth);
  const Index depth_per_block =
      round_up(divide_up(gemm.depth, divide_up(gemm.depth, block_depth)), cache_line_floats);
  Gemm block = gemm;
  for (Index tap = 0; tap < gemm.taps; tap += taps_per_block) {
    for (Index k = 0; k < gemm.depth; k += depth_per_block) {
      block.taps = std::min(taps_per_block, gemm.taps - tap);
      block.depth = std::min(depth_per_block, gemm.depth - k);
      block.a = gemm.a + tap * gemm.rows;
      block.a_offset = gemm.a_offset + k;
      const bool last = tap + block.taps == gemm.taps && k + block.depth == gemm.depth;
      block.activation = last ? gemm.activation : Activation{};
      multiply_block(block);
      block.b += block.taps * block.depth * gemm.vectors * lanes;
      block.bias = nullptr;
      block.residual = gemm.c;
      block.residual_stride = gemm.c_stride;
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

RegisterTile register_tile(Isa isa) { return FERRY_FOR_ISA(isa, register_tile); }

void multiply(Isa isa, const Gemm& gemm) { FERRY_FOR_ISA(isa, multiply)(gemm); }

}  // namespace ferry::cpu
#endif
