#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "serve/batcher.h"

namespace ferry::serve {

class ModelMetrics {
 public:
  /// The upper bounds of the histogram's buckets, in seconds.
  static constexpr std::array bounds = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                        0.25,  0.5,    1.0,   2.5,  5.0,   10.0};

  struct Counts {
    std::map<int, std::uint64_t> by_status = {{200, 0}};
    std::array<std::uint64_t, bounds.size()> answered_within{};
    double answer_seconds = 0;
    std::uint64_t reloads = 0;
    std::uint64_t refused_reloads = 0;
  };

  void count_request(int status, double seconds);
  void count_reload(bool has_succeeded);
  Counts counts() const;

 private:
  mutable std::mutex mutex_;
  Counts counts_;
};

struct ModelReading {
  std::string name;
  std::size_t accepted = 0;
  ModelMetrics::Counts requests;
  Batcher::Counts batcher;
};

/// In Prometheus's text format.
std::string metrics_text(const std::vector<ModelReading>& models);

}  // namespace ferry::serve
