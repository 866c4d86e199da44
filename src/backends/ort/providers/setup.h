// What one session asks of its provider.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/ort/providers.h"
#include "backends/ort/providers/device_memory.h"
#include "model_file/header.h"

namespace ferry {

class EngineCache;

/// As `--device` names it: by number, by kind, or not at all.
struct Device {
  std::optional<int> number;
  std::string kind;
};

struct ProviderSetup {
  /// `model_path` is empty for a model in memory, which has `model_bytes`. The header, the options
  /// and the bytes must outlive this object.
  ProviderSetup(const LoadedProvider& loaded_provider, const ModelHeader& model_header,
                const Options& session_options, std::filesystem::path model_path,
                Bytes model_bytes = {});

  void add_to(OrtSessionOptions* session) const;
  /// Of its file and its weights, for a cache.
  std::string model_digest() const;

  const LoadedProvider& loaded;
  const ModelHeader& header;
  const Options& options;
  const std::filesystem::path path;
  const Bytes bytes;
  Device device;

  // What the provider's `tune` may change.
  ProviderSettings settings;
  ProviderSettings settings_behind;
  ProviderSettings session_config;
  std::filesystem::path compiled_model;  ///< From an earlier session, to open in the model's place.
  bool wants_graph_unoptimized = false;
  bool has_own_threads = false;
  bool saturates_int8 = false;         ///< Without VNNI, in kernels of its own.
  std::optional<DeviceMemory> memory;  ///< Where the inputs and outputs are to be kept.
  std::shared_ptr<EngineCache> cache;
  /// Told why the session did not open, it may change the above and ask for another try.
  std::function<bool(std::string_view error)> recover;
};

/// Settings as ORT's C interface takes them. They point into the map.
struct KeysAndValues {
  explicit KeysAndValues(const ProviderSettings& settings);

  std::vector<const char*> keys;
  std::vector<const char*> values;
};

}  // namespace ferry
