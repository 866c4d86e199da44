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

/// One prefetch for every three or four cache lines of B: three tiles then cover nearly all of
/// them.
constexpr int rows_per_prefetch(Index vectors) {
  const Index floats = vectors * lanes;
  return floats > 2 * cache_line_floats ? 1 : floats > cache_line_floats / 2 ? 2 : unroll;
}

/// Hides a pointer's origin. Left to itself, g++ works out every address of a tile in advance and
/// spills them all, which costs a short product a tenth of its time.
template <typename T>
HWY_INLINE T* opaque(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

/// sum += a * b. Given the intrinsic, g++ shuffles the sums from one register to another.
HWY_INLINE void add_product(Vector& sum, Vector a, Vector b) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

/// Fetches the next block of B into L2, evenly over the work on this one. Weights come from main
/// memory, and with few rows the product would otherwise spend half of its time waiting for them.
struct Prefetcher {
  std::uintptr_t next = 0;
  Index step = 0;

  HWY_INLINE void advance() {
    __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);  // NOLINT(*-int-to-ptr)
    next += step;
  }
};

template <int Rows, int Vectors>
class Tile {
 public:
  HWY_INLINE void start(const Gemm& gemm, Index row) {
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Vector bias = gemm.bias != nullptr ? load(gemm.bias + v * lanes) : splat(0);
      FERRY_UNROLL
      for (int r = 0; r < Rows; ++r) sums_[r][v] = bias;
    }
    if (gemm.residual == nullptr) return;
    const Index stride = gemm.residual_stride;
    const float* from = gemm.residual + row * stride;
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r, from = opaque(from + stride)) {
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) sums_[r][v] += load(from + v * lanes);
    }
  }

  HWY_INLINE void accumulate(const Gemm& gemm, Index row, Prefetcher& prefetcher) {
    const float* b = gemm.b;
    const float* const* pieces = gemm.a + row;
    for (Index tap = gemm.taps; tap > 0; --tap, pieces += gemm.rows) {
      const float* a[Rows];
      FERRY_UNROLL
      for (int r = 0; r < Rows; ++r) a[r] = pieces[r];
      const Index end = gemm.a_offset + gemm.depth;
      Index k = gemm.a_offset;
      for (const Index last = end - unroll; k <= last; k += unroll) {
        FERRY_UNROLL
        for (int u = 0; u < unroll; ++u, b += Vectors * lanes) {
          if (u % rows_per_prefetch(Vectors) == 0) prefetcher.advance();
          add_outer_product(a, k + u, b);
        }
      }
      for (; k < end; ++k, b += Vectors * lanes) add_outer_product(a, k, b);
    }
  }

  HWY_INLINE void write(const Gemm& gemm, Index row) {
    if (gemm.activation.low != -INFINITY) {
      const Vector low = splat(gemm.activation.low);
      transform([&](Vector sum) HWY_ATTR { return at_least(sum, low); });
    }
    if (gemm.activation.high != INFINITY) {
      const Vector high = splat(gemm.activation.high);
      transform([&](Vector sum) HWY_ATTR { return at_most(sum, high); });
    }
    const Index stride = gemm.c_stride;
    float* to = opaque(gemm.c + row * stride);
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r, to = opaque(to + stride)) {
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) store(sums_[r][v], to + v * lanes);
    }
  }

  /// Asks for the tile's place in C or in the residual, ahead of its use.
  static HWY_INLINE void prefetch(const float* corner, Index stride) {
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r, corner = opaque(corner + stride)) {
      FERRY_UNROLL
      for (int i = 0; i < Vectors * lanes; i += cache_line_floats) __builtin_prefetch(corner + i);
    }
  }

 private:
  HWY_INLINE void add_outer_product(const float* (&a)[Rows], Index k, const float* b) {
    Vector weights[Vectors];
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) weights[v] = load(b + v * lanes);
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Vector value = splat(a[r][k]);
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) add_product(sums_[r][v], value, weights[v]);
    }
  }

  HWY_INLINE void transform(const auto& function) {
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) {
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) sums_[r][v] = function(sums_[r][v]);
    }
  }

  Vector sums_[Rows][Vectors];
};

template <int Rows, int Vectors>
HWY_NOINLINE void multiply_tile(const Gemm& gemm, Index row, Prefetcher& shared_prefetcher) {
  Tile<Rows, Vectors> tile;
  tile.start(gemm, row);
  if (gemm.residual != nullptr) {
    tile.prefetch(gemm.residual + (row + Rows) * gemm.residual_stride, gemm.residual_stride);
  }
  if (gemm.residual != gemm.c) tile.prefetch(gemm.c + row * gemm.c_stride, gemm.c_stride);
  Prefetcher prefetcher = shared_prefetcher;
  tile.accumulate(gemm, row, prefetcher);
  shared_prefetcher.next = prefetcher.next;
  tile.write(gemm, row);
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
  const Index distance = gemm.taps * gemm.depth * row_bytes;
  Prefetcher prefetcher{reinterpret_cast<std::uintptr_t>(gemm.b) + distance,
                        static_cast<int>(row_bytes) * rows_per_prefetch(gemm.vectors) / tiles};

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
  // With few rows, a block of B that stays in L1 leaves the path from L2 free for the prefetches.
  // With many, it is better to pass over C less often.
  const Index row_bytes = gemm.vectors * lanes * sizeof(float);
  constexpr Index few_rows = 6 * tile_rows;
  constexpr Index half_of_l1 = 16 << 10;
  constexpr Index long_block = 512;
  const Index block_depth = gemm.rows <= few_rows ? half_of_l1 / row_bytes : long_block;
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
