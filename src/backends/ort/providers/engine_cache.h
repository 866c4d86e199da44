#pragma once

#include <exception>
#include <filesystem>
#include <optional>
#include <string>

#include "os/file.h"
#include "os/open_file.h"

namespace ferry {

/// The folders in which a provider keeps what it has compiled. TensorRT trusts any file that it
/// finds, so each folder has a list of checksums, and a file that is not as listed is removed.
/// A file that is being written is not listed either, so all who may write take turns.
class EngineCache {
 public:
  /// While it lives, no other session of this key, in any process, reads or writes the folders.
  /// When it ends well, the checksums of new files are recorded.
  class Turn {
   public:
    explicit Turn(const EngineCache& cache);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    const EngineCache& cache_;
    std::optional<OpenFile> lock_;
    int exceptions_ = std::uncaught_exceptions();
  };

  /// Engines are kept apart by `key` and `settings`, and timings of kernels by `key` alone. It
  /// begins with a turn, for opening the session.
  EngineCache(const std::filesystem::path& root, const std::string& key,
              const std::string& settings);

  const std::filesystem::path& engine_folder() const { return engines_; }
  const std::filesystem::path& timing_folder() const { return timings_; }

  bool is_empty() const;
  void discard() const;
  void end_first_turn() { first_turn_.reset(); }

 private:
  std::filesystem::path engines_;
  std::filesystem::path timings_;
  std::optional<Turn> first_turn_;
};

/// $FERRY_CACHE_DIR, or else ferry's folder in the user's cache.
std::filesystem::path cache_root();

/// 64 bits in hexadecimal. It tells contents apart, and is no defence against forgery.
std::string digest(Bytes bytes);

}  // namespace ferry
