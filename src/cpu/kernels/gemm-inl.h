// The GEMM's register tile and cache blocking, for any multiply-add instruction.
#if defined(FERRY_CPU_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FERRY_CPU_GEMM_INL_H
#undef FERRY_CPU_GEMM_INL_H
#else
#define FERRY_CPU_GEMM_INL_H
#endif

#include <array>
#include <cmath>
#include <utility>

#include "cpu/kernels/gemm.h"
#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

// The accumulators must fit in the 16 or 32 registers beside the operands: on x86 a row of B and
// one element of A; on NEON one vector of B and four elements of each row of A.
inline constexpr int mr = 6;
inline constexpr int tile_vectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

/// NEON multiplies by any lane of a register; x86 broadcasts from memory for free.
inline constexpr bool multiplies_by_lane = HWY_ARCH_ARM_A64;

/// Prefetches per four rows of B. Three tiles must cover every cache line: AMD's own prefetcher
/// gives up on a stream with gaps. Short tiles mean few tiles, so the widest of them issue more.
constexpr int prefetches(Index rows, Index vectors, int unroll) {
  const Index floats = vectors * lanes;
  if (floats > 3 * cache_line_floats && rows < mr) return 6;
  if (floats > 2 * cache_line_floats) return 4;
  return std::max(4 / unroll, floats > cache_line_floats / 2 ? 2 : 1);
}

/// Prefetches the next block of B into L2, spread evenly over this block's work. Weights come from
/// DRAM, and a GEMM with few rows would otherwise spend half its time waiting for them.
struct Prefetcher {
  std::uintptr_t next = 0;
  Index step = 0;

  HWY_INLINE void advance() {
    __builtin_prefetch(reinterpret_cast<const void*>(next), 0, 2);  // NOLINT(*-int-to-ptr)
    next += step;
  }
};

/// `Multiplier` gives the `Element` type, the `unroll` factor (4 on NEON), and `add<Lane>`, which
/// accumulates one lane of `a` times the vector `b`. On x86, `a` is already broadcast.
template <typename Multiplier, int Rows, int Vectors>
class Tile {
  using T = typename Multiplier::Element;
  using Gemm = GemmOf<T>;
  using Tag = hn::ScalableTag<T>;
  using Sum = hn::Vec<Tag>;
  static constexpr int unroll = Multiplier::unroll;

 public:
  HWY_INLINE void start(const Gemm& gemm) {
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Sum bias = gemm.bias != nullptr ? read(gemm.bias + v * lanes) : hn::Zero(Tag());
      FERRY_UNROLL
      for (int r = 0; r < Rows; ++r) sums_[r][v] = bias;
    }
  }

  /// Added last: accumulating onto a large residual would round each product coarsely.
  HWY_INLINE void add_residual(const Gemm& gemm, Index row) {
    const Index stride = gemm.residual_stride;
    const T* from = gemm.residual + row * stride;
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r, from = opaque(from + stride)) {
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) sums_[r][v] += read(from + v * lanes);
    }
  }

  HWY_INLINE void accumulate(const Gemm& gemm, Index row, Prefetcher& prefetcher) {
    const T* b = gemm.b;
    const T* const* pieces = gemm.a + row;
    for (Index tap = gemm.taps; tap > 0; --tap, pieces += gemm.rows) {
      const T* a[Rows];
      FERRY_UNROLL
      for (int r = 0; r < Rows; ++r) a[r] = pieces[r];
      const Index end = gemm.a_offset + gemm.depth;
      Index k = gemm.a_offset;
      for (const Index last = end - unroll; k <= last; k += unroll) {
        add_unrolled(a, k, b, prefetcher, std::make_integer_sequence<int, unroll>());
        b += unroll * Vectors * lanes;
      }
      if constexpr (unroll > 1) {
        for (; k < end; ++k, b += Vectors * lanes) add_outer_product(a, k, b);
      }
    }
  }

  HWY_INLINE void accumulate(const StridedGemm& strided, Index row) {
    // One register reaches three rows, since x86 scales an index by 1 or 2.
    constexpr int bases = divide_up(Rows, 3);
    const auto stride = opaque(strided.row_stride * Index{sizeof(T)});
    const T* b = strided.gemm.b;
    const T* corner = strided.a + row * strided.row_stride;
    for (Index tap = strided.gemm.taps; tap > 0; --tap, corner += strided.tap_stride) {
      const std::byte* a[bases];
      FERRY_UNROLL
      for (int i = 0; i < bases; ++i)
        a[i] = reinterpret_cast<const std::byte*>(corner) + 3 * i * stride;
      for (const T* end = b + strided.gemm.depth * Vectors * lanes; b < end; b += Vectors * lanes) {
        add_outer_product(
            b, [&](int r) { return reinterpret_cast<const T*>(a[r / 3] + r % 3 * stride); });
        FERRY_UNROLL
        for (int i = 0; i < bases; ++i) a[i] = opaque(a[i] + sizeof(T));
      }
    }
  }

  HWY_INLINE void write(const Gemm& gemm, Index row) {
    if constexpr (std::is_same_v<T, float>) clamp_sums(gemm.activation);
    const Index stride = gemm.c_stride;
    T* to = opaque(gemm.c + row * stride);
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r, to = opaque(to + stride)) {
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) hn::StoreU(sums_[r][v], Tag(), to + v * lanes);
    }
  }

  /// Prefetches the tile of C or of the residual.
  static HWY_INLINE void prefetch(const T* corner, Index stride) {
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r, corner = opaque(corner + stride)) {
      FERRY_UNROLL
      for (int i = 0; i < Vectors * lanes; i += cache_line_floats) __builtin_prefetch(corner + i);
    }
  }

 private:
  static HWY_INLINE Sum read(const T* from) { return hn::LoadU(Tag(), from); }

  /// Copied bytewise, since the element may have been stored as 8- or 16-bit integers.
  static HWY_INLINE Sum broadcast(const T* from) {
    T element;
    hwy::CopyBytes<sizeof(T)>(from, &element);
    return hn::Set(Tag(), element);
  }

  template <int... Steps>
  HWY_INLINE void add_unrolled(const T* (&a)[Rows], Index k, const T* b, Prefetcher& prefetcher,
                               std::integer_sequence<int, Steps...>) {
    const auto prefetch_at = [&](int step) HWY_ATTR {
      constexpr int count = prefetches(Rows, Vectors, unroll);
      const int due = divide_up((step + 1) * count, 4) - divide_up(step * count, 4);
      if (due > 0) prefetcher.advance();
      if (due > 1) prefetcher.advance();
    };
    if constexpr (multiplies_by_lane) {
      Sum values[Rows];
      FERRY_UNROLL
      for (int r = 0; r < Rows; ++r) values[r] = read(a[r] + k);
      ((prefetch_at(Steps), add_lane<Steps>(values, b + Steps * Vectors * lanes)), ...);
    } else {
      ((prefetch_at(Steps), add_outer_product(a, k + Steps, b + Steps * Vectors * lanes)), ...);
    }
  }

  template <int Lane>
  HWY_INLINE void add_lane(const Sum (&values)[Rows], const T* b) {
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const Sum weights = read(b + v * lanes);
      FERRY_UNROLL
      for (int r = 0; r < Rows; ++r)
        Multiplier::template add<Lane>(sums_[r][v], values[r], weights);
    }
  }

  HWY_INLINE void add_outer_product(const T* (&a)[Rows], Index k, const T* b) {
    add_outer_product(b, [&](int r) { return a[r] + k; });
  }

  HWY_INLINE void add_outer_product(const T* b, const auto& element_of_row) {
    Sum weights[Vectors];
    FERRY_UNROLL
    for (int v = 0; v < Vectors; ++v) weights[v] = read(b + v * lanes);
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const Sum value = broadcast(element_of_row(r));
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) Multiplier::template add<0>(sums_[r][v], value, weights[v]);
    }
  }

  HWY_INLINE void clamp_sums(const Activation& activation) {
    if (activation.low != -INFINITY) {
      const Vector low = splat(activation.low);
      transform([&](Vector sum) HWY_ATTR { return at_least(sum, low); });
    }
    if (activation.high != INFINITY) {
      const Vector high = splat(activation.high);
      transform([&](Vector sum) HWY_ATTR { return at_most(sum, high); });
    }
  }

  HWY_INLINE void transform(const auto& function) {
    FERRY_UNROLL
    for (int r = 0; r < Rows; ++r) {
      FERRY_UNROLL
      for (int v = 0; v < Vectors; ++v) sums_[r][v] = function(sums_[r][v]);
    }
  }

  Sum sums_[Rows][Vectors];
};

template <typename Multiplier>
using GemmFor = GemmOf<typename Multiplier::Element>;

template <typename Multiplier, int Rows, int Vectors>
HWY_NOINLINE void gemm_ukernel(const GemmFor<Multiplier>& gemm, Index row,
                               Prefetcher& shared_prefetcher) {
  Tile<Multiplier, Rows, Vectors> tile;
  tile.start(gemm);
  if (gemm.residual != nullptr)
    tile.prefetch(gemm.residual + row * gemm.residual_stride, gemm.residual_stride);
  const bool is_scratch = std::is_integral_v<typename Multiplier::Element> && gemm.destination;
  const Index stride = is_scratch ? gemm.destination_stride : gemm.c_stride;
  if (gemm.residual != gemm.c)
    tile.prefetch((is_scratch ? gemm.destination : gemm.c) + row * stride, stride);
  Prefetcher prefetcher = shared_prefetcher;
  tile.accumulate(gemm, row, prefetcher);
  shared_prefetcher.next = prefetcher.next;
  if (gemm.residual != nullptr) tile.add_residual(gemm, row);
  tile.write(gemm, row);
}

template <typename Multiplier, int... Indices>
constexpr auto list_ukernels(std::integer_sequence<int, Indices...>) {
  return std::array{gemm_ukernel<Multiplier, Indices % mr + 1, Indices / mr + 1>...};
}

/// Multiplies all rows of A by one block of B, which is small enough to stay in cache.
template <typename Multiplier>
void gemm_block(const GemmFor<Multiplier>& gemm) {
  static constexpr auto ukernels =
      list_ukernels<Multiplier>(std::make_integer_sequence<int, mr * tile_vectors>());
  const int tiles = divide_up(gemm.rows, mr);

  // Tiles differ by one row at most: a last tile of one or two rows would be slow.
  const int fewest_rows = static_cast<int>(gemm.rows) / tiles;
  const int taller_tiles = static_cast<int>(gemm.rows) % tiles;

  const int row_bytes = gemm.vectors * lanes * sizeof(float);
  const int count =
      taller_tiles * prefetches(fewest_rows + 1, gemm.vectors, Multiplier::unroll) +
      (tiles - taller_tiles) * prefetches(fewest_rows, gemm.vectors, Multiplier::unroll);
  const Index bytes = gemm.taps * gemm.depth * row_bytes;
  Prefetcher prefetcher{
      reinterpret_cast<std::uintptr_t>(gemm.b) + static_cast<std::uintptr_t>(bytes),
      std::min<Index>(4 * row_bytes / count, cache_line_bytes)};
  if (gemm.parts > 1) {
    prefetcher.next += bytes * gemm.part / gemm.parts;
    prefetcher.step = divide_up(prefetcher.step, gemm.parts);
  }
  for (Index tile = 0, row = 0; tile < tiles; ++tile) {
    const Index rows = fewest_rows + (tile < taller_tiles ? 1 : 0);
    ukernels[(gemm.vectors - 1) * mr + rows - 1](gemm, row, prefetcher);
    if constexpr (std::is_same_v<typename Multiplier::Element, float>) {
      finish(gemm.activation, gemm.c + row * gemm.c_stride, gemm.c_stride, rows,
             gemm.vectors * lanes);
    }
    row += rows;
  }
}

/// Cuts K into blocks of about kc, and calls `multiply(block)` on each.
template <typename T>
HWY_INLINE void for_each_block(const GemmOf<T>& gemm, const auto& multiply) {
  if (gemm.taps * gemm.depth <= gemm.kc) return multiply(gemm);

  // A block is several short taps, or part of a long one. C holds the partial sums in between.
  const Index taps_per_block = std::max<Index>(1, gemm.kc / gemm.depth);
  const Index depth_per_block =
      round_up(divide_up(gemm.depth, divide_up(gemm.depth, gemm.kc)), cache_line_floats);
  GemmOf<T> block = gemm;
  for (Index tap = 0; tap < gemm.taps; tap += taps_per_block) {
    for (Index k = 0; k < gemm.depth; k += depth_per_block) {
      block.taps = std::min(taps_per_block, gemm.taps - tap);
      block.depth = std::min(depth_per_block, gemm.depth - k);
      block.a = gemm.a + tap * gemm.rows;
      block.a_offset = gemm.a_offset + k;
      const bool last = tap + block.taps == gemm.taps && k + block.depth == gemm.depth;
      block.activation = last ? gemm.activation : Activation{};
      multiply(block);
      block.b += block.taps * block.depth * gemm.vectors * lanes;
      block.bias = nullptr;
      block.residual = gemm.c;
      block.residual_stride = gemm.c_stride;
    }
  }
}

template <typename Multiplier>
void gemm_in_blocks(const GemmFor<Multiplier>& gemm) {
  for_each_block(gemm, gemm_block<Multiplier>);
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
