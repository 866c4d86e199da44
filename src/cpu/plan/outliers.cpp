#include "cpu/plan/outliers.h"

#include <atomic>
#include <bit>
#include <cmath>

#include "cpu/kernels/dense.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

struct Scan {
  Isa isa;
  const float* values;
  Split parts;
  std::atomic<std::uint32_t> largest = 0;

  static void run(void* scan, std::size_t part) {
    Scan& self = *static_cast<Scan*>(scan);
    const Range range = self.parts[static_cast<Index>(part)];
    const std::uint32_t own = largest_magnitude(self.isa, self.values + range.begin, range.size());
    for (std::uint32_t seen = self.largest;
         seen < own && !self.largest.compare_exchange_weak(seen, own);) {
    }
  }
};

}  // namespace

bool has_outliers(Isa isa, std::span<const float> values, Host& host, int threads) {
  constexpr Index least_for_a_thread = 32 << 10;
  const Index count = std::ssize(values);
  Scan scan{isa, values.data(), {count, std::min<Index>(threads, count / least_for_a_thread)}};
  host.parallel_for(scan.parts.size(), Scan::run, &scan);
  const auto largest = std::bit_cast<float>(scan.largest.load());
  if (!std::isfinite(largest)) return true;

  // A natural tensor has many values between its largest and a thousandth of that. A mark, however
  // often it comes, leaves a gap there. Below that ratio, a tile keeps four digits.
  constexpr Index samples = 256;
  Index far_below = 0, between = 0;
  for (Index i = 0; i < std::min(samples, count); ++i) {
    constexpr Index large_prime = 2654435761;  // Its multiples keep to no row or column.
    const float size = std::abs(values[i * large_prime % count]);
    if (size != 0 && size < largest / 2) ++(size < largest / 1024 ? far_below : between);
  }
  return far_below > between;
}

}  // namespace ferry::cpu
