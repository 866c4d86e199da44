// The execution providers that ferry knows, in one table.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "ferry/model.h"

struct OrtSessionOptions;

namespace ferry {

struct Provider {
  std::string_view name;  ///< As `--provider` takes it.
  /// Loads whatever the provider needs, and throws if it is not available here.
  void (*load)();
  void (*add_to)(OrtSessionOptions* session, const Options& options);
  /// Whether it appends the times of its layers to the file in its option `profile`.
  bool profiles_layers = false;
};

/// In the order in which "auto" tries them.
std::span<const Provider> all_providers();

/// Refuses a name that is not in the table. "auto" is not.
const Provider& provider_named(std::string_view name);

/// The same, loaded, or for "auto" the first that loads. Refuses one that is not available here.
const Provider& loaded_provider(std::string_view name);

/// ferry's own kernels, as a plugin for ONNX Runtime.
constexpr const char* plugin_name = "FerryCpuExecutionProvider";
std::filesystem::path plugin_path();

}  // namespace ferry
