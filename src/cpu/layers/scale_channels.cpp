#include "cpu/layers/scale_channels.h"

#include "cpu/kernels/dense.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {

Job ScaleChannels::schedule(const Operands& operands, const Machine& machine, int threads) const {
  const Dims dims = operands.output.dims;
  const Index padded = machine.padded(dims.c);
  const Split parts = split_pixels(dims, threads);
  const auto run = [=, isa = machine.cpu.isa, input = operands.inputs[0], rows = operands.inputs[1],
                    terms = operands.terms, residual = operands.residual,
                    activation = operands.activation,
                    output = operands.output](Index task, std::byte* scratch) {
    auto* scale = reinterpret_cast<float*>(scratch);
    float* shift = scale + padded;
    const auto apply = [&](ZipKernel kernel, const float* term, float* row) {
      if (term != nullptr) zip_floats(isa, kernel, row, 1, term, 1, row, dims.c);
    };
    for (Range pixels = parts[task]; pixels.size() > 0;) {
      const Run image = take_run(pixels, {dims.n, 1, dims.h * dims.w});
      std::fill_n(scale, 2 * padded, 0.0F);
      for (Index i = 0; i < rows.dims.w; ++i) {
        std::copy_n(rows.at(image.n, 0, i), dims.c, scale + i * padded);
        apply(ZipKernel::multiply, terms.factors, scale + i * padded);
      }
      apply(ZipKernel::add, terms.offsets, shift);
      scale_channels(isa, input, scale, {shift, residual, activation}, output,
                     {pixels.begin - image.count, pixels.begin});
    }
  };
  return {"elementwise", 2.0 * dims.pixels() * dims.c, parts.size(),
          2 * padded * Index{sizeof(float)}, run};
}

}  // namespace ferry::cpu
