#include "bench/peak_loops.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "bench/peak_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ferry::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;

/// Independent accumulators: enough to fill the pipelines, few enough to stay in registers.
constexpr std::size_t chains = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE2 ? 12 : 24;

/// An optimization barrier: the value can be neither constant-folded nor eliminated.
HWY_INLINE void hide(Vector& value) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(value.raw));
#else
  asm volatile("" : "+w"(value.raw));
#endif
}

// Each of these adds `count` products to each 32-bit lane of a sum.

struct FloatProducts {
  static constexpr int count = 1;
  static HWY_INLINE void add(Vector& sum, Vector& factor) {
    hide(factor);
    sum = hn::MulAdd(factor, factor, sum);
  }
};

/// Without a dot-product instruction, exact int8 sums use 16-bit multiplies.
struct WordProducts {
  static constexpr int count = 2;
  static HWY_INLINE void add(Vector& sum, Vector& factor) {
#if !HWY_ARCH_ARM_A64
    const hn::RebindToSigned<Floats> integers;
    hide(factor);
    const auto words = hn::BitCast(hn::Repartition<std::int16_t, Floats>(), factor);
    const auto pairs = hn::WidenMulPairwiseAdd(integers, words, words);
    sum = hn::BitCast(Floats(), hn::Add(hn::BitCast(integers, sum), pairs));
#else
    asm("smlal %0.4s, %1.4h, %1.4h\n\tsmlal2 %0.4s, %1.8h, %1.8h"
        : "+w"(sum.raw)
        : "w"(factor.raw));
#endif
  }
};

struct ByteProducts {
  static constexpr int count = 4;
  static HWY_INLINE void add([[maybe_unused]] Vector& sum, [[maybe_unused]] Vector& factor) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %1, %1, %0" : "+v"(sum.raw) : "v"(factor.raw));
#elif HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %1, %1, %0" : "+v"(sum.raw) : "v"(factor.raw));
#elif HWY_ARCH_ARM_A64
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %1.16b" : "+w"(sum.raw) : "w"(factor.raw));
#endif
  }
};

#if HWY_TARGET == HWY_AVX3
struct BrainFloatProducts {
  static constexpr int count = 2;
  static HWY_INLINE void add(Vector& sum, Vector& factor) {
    asm("vdpbf16ps %1, %1, %0" : "+v"(sum.raw) : "v"(factor.raw));
  }
};
#endif

/// The sums are arguments, since an array of them would be kept in memory.
template <typename Products, typename... Sums>
HWY_INLINE void add_products(std::size_t steps, Vector factor, Sums... sums) {
  if constexpr (sizeof...(sums) < chains) {
    add_products<Products>(steps, factor, factor, sums...);
  } else {
    for (std::size_t step = 0; step < steps; ++step) {
      ((Products::add(sums, factor), hide(sums)), ...);
    }
  }
}

template <typename Products>
void multiply(std::size_t steps) {
  add_products<Products>(steps, hn::Set(Floats(), 1));
}

template <typename Products>
ArithmeticLoop loop_of() {
  return {multiply<Products>, 2.0 * Products::count * chains * hn::MaxLanes(Floats())};
}

void read(const std::uint8_t* bytes, std::size_t size) {
  const hn::Repartition<std::uint8_t, Floats> d;
  const std::uint8_t* end = bytes + size;
#pragma GCC unroll 8
  for (; bytes != end; bytes += hn::Lanes(d)) {
    Vector loaded = hn::BitCast(Floats(), hn::LoadU(d, bytes));
    hide(loaded);
  }
}

}  // namespace

void fill_loops(Isa isa, PeakLoops& loops) {
  loops.read = read;
  loops.arithmetic["f32"] = loop_of<FloatProducts>();
  loops.arithmetic["int8"] =
      has_dot_product(isa) ? loop_of<ByteProducts>() : loop_of<WordProducts>();
#if HWY_TARGET == HWY_AVX3
  if (isa.has(Feature::avx512_bf16)) loops.arithmetic["bf16"] = loop_of<BrainFloatProducts>();
#endif
}

}  // namespace ferry::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry {

PeakLoops peak_loops(Isa isa) {
  PeakLoops loops;
  FERRY_FOR_ISA(isa, fill_loops)(isa, loops);
  return loops;
}

}  // namespace ferry
#endif
