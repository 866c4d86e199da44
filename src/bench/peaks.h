// The most that this machine can compute and move, measured on loops that do nothing else.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "backends/backend.h"

namespace ferry {

/// In a microsecond, on all the threads together.
struct Peaks {
  std::map<std::string, double> operations;  ///< By arithmetic. A multiply-add is two.
  std::map<std::size_t, double> bytes;       ///< By how many are gone over, again and again.
};

/// Measures the kinds of arithmetic and the sizes that these layers have.
Peaks measure_peaks(const std::vector<LayerTime>& layers, int threads);

/// The shortest time in which a layer could do its work.
struct Limit {
  double microseconds = 0;  ///< 0 if its work is not known.
  std::string bound;        ///< What holds it to that: an arithmetic, or "bandwidth".
};

/// It assumes that the layer's bytes are in the nearest cache that they fit in.
Limit limit_of(const LayerTime& layer, const Peaks& peaks);

}  // namespace ferry
