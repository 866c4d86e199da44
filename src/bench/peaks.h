// The machine's roofline: peak compute and bandwidth, measured with microbenchmarks.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "backends/backend.h"

namespace ferry {

/// Rates per microsecond, on all the threads together.
struct Peaks {
  std::map<std::string, double> operations;  ///< By arithmetic. A multiply-add is two.
  std::map<std::size_t, double> bytes;       ///< By working-set size.
};

/// Measures the kinds of arithmetic and the sizes that these layers have.
Peaks measure_peaks(const std::vector<LayerTime>& layers, int threads);

/// The shortest time in which a layer could do its work.
struct Limit {
  double microseconds = 0;  ///< 0 if its work is not known.
  std::string bound;        ///< The bottleneck: an arithmetic, or "bandwidth".
};

/// It assumes that the layer's bytes are in the nearest cache that they fit in.
Limit limit_of(const LayerTime& layer, const Peaks& peaks);

}  // namespace ferry
