#pragma once

#include <span>

#include "cpu/kernels/view.h"
#include "os/isa.h"

namespace ferry::cpu {

/// The two input rows or columns that an output one interpolates between.
struct Between {
  Index low = 0;
  Index high = 0;
  float weight = 0;  ///< Of `high`.
};

/// Bilinear interpolation, and a plain copy where both weights are 0.
void resample(Isa isa, const View& input, std::span<const Between> rows,
              std::span<const Between> columns, const View& output, Range pixels);

}  // namespace ferry::cpu
