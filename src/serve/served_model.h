#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "os/service.h"
#include "serve/batcher.h"
#include "serve/loaded_model.h"
#include "serve/metrics.h"
#include "serve/quota.h"
#include "serve/settings.h"

namespace ferry::serve {

/// A name that clients call, with the queue behind it and the version that answers now.
class ServedModel {
 public:
  ServedModel(const std::filesystem::path& path, const Settings& settings);

  const std::string& name() const { return name_; }
  const std::filesystem::path& path() const { return path_; }

  /// Null until it has loaded. A request keeps the version that it began with.
  std::shared_ptr<const LoadedModel> current() const;

  /// Small requests have queue slots of their own, which large ones cannot fill.
  Quota& places(const Cost& cost) { return cost.size_class() == 0 ? small_places_ : large_places_; }
  std::size_t accepted() const { return small_places_.used() + large_places_.used(); }
  Batcher& batcher(const Cost& cost) { return batchers_[cost.size_class()]; }
  Batcher::Counts batcher_counts() const;
  ModelMetrics& metrics() { return metrics_; }

  void load();

  /// Reloads files that have changed and then been stable since the last call. If they fail, it
  /// warns and waits for the next change. For one thread at a time.
  void reload_if_changed(const std::stop_token& stop);

 private:
  std::vector<FileStamp> stamps() const;
  std::shared_ptr<const LoadedModel> open() const;
  void try_in_another_process(const std::function<bool()>& is_needless) const;
  void publish(std::shared_ptr<const LoadedModel> model);

  const std::filesystem::path path_;
  const std::string name_;
  const Settings& settings_;
  Quota small_places_, large_places_;
  std::array<Batcher, size_classes> batchers_;
  ModelMetrics metrics_;

  mutable std::mutex mutex_;
  std::shared_ptr<const LoadedModel> current_;

  std::vector<std::filesystem::path> files_;
  std::vector<FileStamp> tried_;
  std::vector<FileStamp> last_seen_;
};

}  // namespace ferry::serve
