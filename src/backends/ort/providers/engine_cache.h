#pragma once

#include <filesystem>
#include <string>

#include "os/file.h"

namespace ferry {

/// The folders in which a provider keeps what it has compiled. TensorRT trusts any file that it
/// finds, so each folder has a list of checksums, and a file that is not as listed is removed.
class EngineCache {
 public:
  /// Engines are kept apart by `key` and `settings`, and timings of kernels by `key` alone.
  EngineCache(const std::filesystem::path& root, const std::string& key,
              const std::string& settings);

  const std::filesystem::path& engine_folder() const { return engines_; }
  const std::filesystem::path& timing_folder() const { return timings_; }

  bool is_empty() const;
  void discard() const;

  /// Records the checksums of newly written files.
  void seal() const;

 private:
  std::filesystem::path engines_;
  std::filesystem::path timings_;
};

/// $FERRY_CACHE_DIR, or else ferry's folder in the user's cache.
std::filesystem::path cache_root();

/// 64 bits in hexadecimal. It tells contents apart, and is no defence against forgery.
std::string digest(Bytes bytes);

}  // namespace ferry
