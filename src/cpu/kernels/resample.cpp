#include "cpu/kernels/resample.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/resample.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector mix(Vector low, Vector high, float weight) {
  return hn::MulAdd(high, splat(weight), low * splat(1 - weight));
}

}  // namespace

void resample(const View input, std::span<const Between> rows, std::span<const Between> columns,
              const View output, Range pixels) {
  const Index channels = output.dims.c;
  while (pixels.size() > 0) {
    const Run run = take_run(pixels, output.dims);
    const Between y = rows[run.y];
    for (Index column = run.x; column < run.x + run.count; ++column) {
      const Between x = columns[column];
      const float* top = input.at(run.n, y.low, x.low);
      float* to = output.at(run.n, run.y, column);
      if (y.weight == 0 && x.weight == 0) {
        for (Index c = 0; c < channels; c += lanes) store(load(top + c), to + c);
        continue;
      }
      const float* bottom = input.at(run.n, y.high, x.low);
      const Index right = (x.high - x.low) * input.stride;
      for (Index c = 0; c < channels; c += lanes) {
        store(mix(mix(load(top + c), load(top + right + c), x.weight),
                  mix(load(bottom + c), load(bottom + right + c), x.weight), y.weight),
              to + c);
      }
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void resample(Isa isa, const View& input, std::span<const Between> rows,
              std::span<const Between> columns, const View& output, Range pixels) {
  FERRY_FOR_ISA(isa, resample)(input, rows, columns, output, pixels);
}

}  // namespace ferry::cpu
#endif
