// Checks a bundle on the machine that it was copied to, and ranks the providers there.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/timing.h"

namespace ferry {

struct SelfTestSettings {
  std::vector<std::string> providers;  ///< None, or "auto", is all that are available.
  int threads = 0;
  std::optional<TimeBudget> budget;  ///< None checks the answers and times nothing.
};

struct SelfTestReport {
  /// One of the bundle's models on one provider.
  struct Result {
    std::string model;
    std::string provider;
    std::string failure;           ///< Empty if it passed.
    std::optional<double> snr_db;  ///< Of the worst output, against the stored one.
    std::optional<double> p50_ms;
  };

  std::size_t files = 0;
  std::vector<std::string> faults;  ///< Of the files. With any, nothing is run.
  std::size_t samples = 0;
  std::string onnxruntime;
  int threads = 0;
  std::vector<Result> results;                     ///< The fastest first, and failures last.
  std::map<std::string, std::string> unavailable;  ///< Providers, with the reason.

  bool passed() const;
};

SelfTestReport self_test(const std::filesystem::path& bundle, const SelfTestSettings& settings);

}  // namespace ferry
