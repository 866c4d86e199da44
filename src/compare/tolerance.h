// How near two answers must be, and whether they are.
#pragma once

#include <optional>
#include <string>

#include "ferry/tensor.h"
#include "ir/graph.h"

namespace ferry::verification {

/// From the finest to the coarsest.
enum class Precision { float64, float32, float16, bfloat16, int8 };

std::string_view to_string(Precision precision);
double min_snr_db(Precision precision);

/// The coarsest of a model's float weights, inputs and outputs. A Cast to a narrow type and back
/// does not count: a model that gains or loses one has changed.
Precision float_precision(const ir::Module& module);

bool is_quantized(const ir::Module& module);

/// Another engine or CPU rounds and sums in another order, as with Winograd's algorithm, and
/// approximates exp. A broken one does far worse than this.
constexpr double least_snr_db_across_engines = 60;

/// What a model's answers on two engines can be expected to share.
Precision precision_across_engines(const ir::Module& module);

struct Difference {
  double largest = 0;
  double snr_db = 0;
  std::string excess;                   ///< How it is beyond the tolerance; empty if it is within.
  std::optional<double> unequal_share;  ///< Of the elements, if they are integers.
};

/// Floats must reach the SNR, and no element's error may exceed ten times that error ratio of
/// |expected| + mean |expected|. Integers must be equal, unless the SNR is so low that rounding is
/// expected to change a few.
Difference compare_tensors(const Tensor& expected, const Tensor& actual, double min_snr_db);

/// Of the rows of class scores, how many have the same best class.
struct Top1 {
  std::size_t rows = 0;
  std::size_t equal = 0;
};

/// No rows, unless both are floats shaped [batch, classes], with any axes of 1 after those.
Top1 compare_top1(const Tensor& expected, const Tensor& actual);

}  // namespace ferry::verification
