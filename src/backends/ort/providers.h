// The execution providers that ferry knows, in one table, and how each is found and loaded.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backends/backend.h"
#include "backends/ort/providers/libraries.h"
#include "ferry/options.h"

struct OrtEpDevice;
struct OrtSessionOptions;

namespace ferry {

struct OrtLibrary;
struct ProviderSetup;

using ProviderSettings = std::map<std::string, std::string>;

struct Provider {
  std::string name;      ///< As `--provider` takes it.
  std::string ort_name;  ///< Empty for a plugin that is known only by its file.
  std::string hardware;  ///< "cpu", "gpu" or "npu"; empty if that depends on the device.
  bool is_automatic = false;

  /// It is loaded from the first of these that exists, or else is built into the default ORT.
  std::filesystem::path plugin;
  std::string plugin_package;
  std::string library;  ///< Lies beside the ONNX Runtime of a build that has the provider.
  std::string how_to_get;

  bool runs_one_at_a_time = false;        ///< It cannot be called from two threads at once.
  std::vector<std::string> rewrites_off;  ///< Passes of ORT's optimizer that would hinder it.
  /// Called before it is loaded. Refuses a machine that it cannot run on, or for "auto" should not.
  void (*check_machine)(bool is_for_auto) = nullptr;
  bool needs_nvidia = false;
  std::string behind;  ///< The provider that takes the nodes that this one leaves.

  /// The keys of its options. Absent if the provider checks them itself.
  std::optional<std::vector<std::string>> options;
  /// Adds the settings that follow from the model, the threads and the device.
  void (*tune)(ProviderSetup& setup) = nullptr;
  /// Puts it in a session, unless it has come as a plugin.
  void (*append)(const OrtLibrary& ort, OrtSessionOptions* session,
                 const ProviderSettings& settings) = nullptr;
  /// Whether it has the options `profile` and `reasons`, each a file that it appends to.
  bool explains_itself = false;

  /// ferry's kernels share a model with ORT's by design, so CPU fallback needs no warning.
  bool shares_cpu() const { return is_automatic && hardware == "cpu"; }
};

/// The table, in the order in which "auto" tries those that are automatic.
std::span<const Provider> all_providers();

/// One of the table, of an installed plugin package, or a plugin's path. "auto" is refused.
const Provider& provider_named(std::string_view name);

/// The same, loaded, or for "auto" the first that loads. Refuses one that is not available here.
const Provider& loaded_provider(std::string_view name);

/// Whether the table lists this option.
bool has_option(const Provider& provider, const std::string& key);

/// Refuses an option or a device that the provider does not have. It loads nothing.
void check_request(const Provider& provider, const Options& options);

struct PlacedNode {
  std::string name;
  std::string op;  ///< With its domain in front, unless that is ONNX's or ORT does not say.
  bool is_on_cpu = false;
};

/// "3 nodes: 2 Det, 1 NonZero"
std::string describe_nodes(const std::vector<std::string>& nodes);

/// Where a provider's files are. It is a plugin, or a library beside `ort`, or neither.
struct ProviderFiles {
  std::filesystem::path ort;
  std::filesystem::path plugin;
  std::filesystem::path library;
};
ProviderFiles find_files(const Provider& provider);

/// What the provider's library or plugin needs, and that of the provider behind it.
std::vector<NeededLibrary> needs_of(const Provider& provider);

/// The names of those that are here, whether or not they work. It loads the default ONNX Runtime.
std::vector<std::string> installed_providers();

struct LoadedProvider {
  const Provider& provider;
  const OrtLibrary& ort;
  std::vector<const OrtEpDevice*> devices;  ///< Of a plugin.
  std::vector<NeededLibrary> libraries;
  std::shared_ptr<std::recursive_mutex> turns = std::make_shared<std::recursive_mutex>();

  /// Holds nothing, unless the provider runs one at a time.
  std::unique_lock<std::recursive_mutex> take_turn() const {
    return provider.runs_one_at_a_time ? std::unique_lock(*turns)
                                       : std::unique_lock<std::recursive_mutex>();
  }
};

/// Loads it once. If it cannot, the Error gives the cause, with every library that is missing.
const LoadedProvider& load_provider(const Provider& provider);

/// The same for "auto", which loads no GPU's libraries where there is no GPU.
const LoadedProvider& load_if_suitable(const Provider& provider);

/// ferry's own kernels, as a plugin for ONNX Runtime.
constexpr const char* plugin_name = "FerryCpuExecutionProvider";
std::filesystem::path plugin_path();

}  // namespace ferry
