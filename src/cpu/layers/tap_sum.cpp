#include "cpu/layers/tap_sum.h"

#include "cpu/kernels/pool.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {

Job TapSum::schedule(const Operands& operands, const Machine& machine, int threads) const {
  const View input = operands.inputs[0];
  const auto offsets_along = [&](const Axis& axis, Index inputs, Index outputs, Index step,
                                 Index tap_step) {
    TapOffsets taps;
    for (Index place = 0; place < outputs; ++place) {
      for (Index tap = 0; tap < axis.kernel; ++tap) {
        const Index scaled = place + axis.pad_begin - tap * axis.dilation;
        if (is_transposed_ && scaled % axis.stride != 0) continue;
        const Index source = is_transposed_ ? scaled / axis.stride : axis.source(place, tap);
        if (source >= 0 && source < inputs) taps.offsets.push_back(source * step + tap * tap_step);
      }
      taps.starts.push_back(std::ssize(taps.offsets));
    }
    return taps;
  };
  const TapOffsets rows = offsets_along(window_.y, input.dims.h, output_.h,
                                        input.dims.w * input.stride, window_.x.kernel * output_.c);
  const TapOffsets columns =
      offsets_along(window_.x, input.dims.w, output_.w, input.stride, output_.c);
  return job_over_pixels(
      "tap sum", 1.0 * input.dims.pixels() * input.dims.c, output_, threads,
      [=, isa = machine.cpu.isa, output = operands.output,
       epilogue = Epilogue{bias_.data(), {}, operands.activation}](Range pixels) {
        sum_taps(isa, input, rows, columns, epilogue, output, pixels);
      });
}

}  // namespace ferry::cpu
