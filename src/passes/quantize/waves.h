// Running the float model on samples, to look at values inside it.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "data/samples.h"
#include "passes/quantize/layers.h"

namespace ferry::passes::quantization {

struct Watched {
  const Value* value = nullptr;
  double bytes = 0;  ///< That its statistics take.
};

/// Cuts the values into runs that each fit in memory, for inputs like these.
std::vector<std::vector<const Value*>> waves_of(const std::vector<Watched>& watched,
                                                const Module& module, const Tensors& inputs);

/// Calls `observe(value, sample, tensor)` with indices into `wave` and `samples`. The samples come
/// in turn, and the values of one in parallel.
void watch(const Module& module, const std::vector<const Value*>& wave,
           std::span<const verification::Sample> samples, int threads,
           const std::function<void(std::size_t, std::size_t, const Tensor&)>& observe);

/// The part of `total` that falls to sample number `index` of `count`.
constexpr std::size_t share_of(std::size_t total, std::size_t index, std::size_t count) {
  return (index + 1) * total / count - index * total / count;
}

}  // namespace ferry::passes::quantization
