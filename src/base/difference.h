#pragma once

#include "ferry/tensor.h"

namespace ferry {

/// The cap on SNR, so that equal outputs have a finite one.
constexpr double most_decibels = 300;

/// How far outputs are from a reference. Each figure is that of the worst output.
struct OutputError {
  double snr_db = most_decibels;
  double largest = 0;
};

/// A NaN or an infinity that is not in both, or another shape, is the worst error there is.
OutputError measure_error(const Tensors& reference, const Tensors& outputs);

/// The SNR of a Sigmoid's results, with the signal floored at 0.01: ONNX Runtime's own are off by
/// up to 2e-7, however small they are.
double snr_of_probabilities(const OutputError& error);

}  // namespace ferry
