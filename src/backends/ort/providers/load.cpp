#include <algorithm>
#include <atomic>
#include <mutex>

#include "backends/ort/old_releases.h"
#include "backends/ort/ort.h"
#include "backends/ort/providers.h"
#include "backends/ort/providers/discovery.h"
#include "backends/ort/providers/nvidia.h"
#include "base/error.h"
#include "base/log.h"
#include "os/platform.h"
#include "os/system.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using Devices = std::vector<const OrtEpDevice*>;

bool is_built_in(const Provider& provider) {
  return std::ranges::count(ort_library().provider_names(), provider.ort_name) > 0;
}

Devices all_devices(const OrtLibrary& ort) {
  const OrtEpDevice* const* devices = nullptr;
  std::size_t count = 0;
  ort.check(ort->GetEpDevices(ort.environment, &devices, &count));
  return {devices, devices + count};
}

/// Registers a library once, and gives the devices that came with it.
Devices register_plugin(const OrtLibrary& ort, const fs::path& plugin, const std::string& name) {
  static auto& registered = *new std::map<fs::path, Devices>;
  const fs::path file = real_path(plugin);
  if (const auto known = registered.find(file); known != registered.end()) return known->second;
  const Devices before = all_devices(ort);
  ort.check(ort->RegisterExecutionProviderLibrary(ort.environment, name.c_str(),
                                                  plain_form(plugin).c_str()));
  Devices devices = all_devices(ort);
  std::erase_if(devices, [&](auto* device) { return std::ranges::count(before, device) > 0; });
  return registered[file] = devices;
}

LoadedProvider load_plugin(const Provider& provider, const fs::path& plugin) {
  const OrtLibrary& ort = ort_library();
  const OrtFeature needed =
      provider.ort_name == plugin_name ? OrtFeature::ferry_plugin : OrtFeature::plugins;
  if (!ort_has(ort, needed)) {
    refuse("it needs ONNX Runtime 1.{} or later, and {} is {}", static_cast<int>(needed),
           ort.path.string(), ort.version);
  }
  if (!is_there(plugin)) refuse("{} is missing", plugin.string());
  const auto keep_named = [&](Devices devices) {
    std::erase_if(devices,
                  [&](auto* each) { return ort->EpDevice_EpName(each) != provider.ort_name; });
    return devices;
  };
  // A program that uses this same ONNX Runtime may have registered the plugin itself.
  LoadedProvider loaded{provider, ort, keep_named(all_devices(ort))};
  if (!loaded.devices.empty()) return loaded;
  // Ours needs no library, and is loaded on every start.
  if (provider.ort_name != plugin_name) load_libraries(loaded.libraries = needs_of(provider));
  const bool is_known = !provider.ort_name.empty();
  loaded.devices = register_plugin(ort, plugin, is_known ? provider.ort_name : plugin.string());
  if (is_known) loaded.devices = keep_named(loaded.devices);
  if (loaded.devices.empty()) refuse("{} has no device on this machine", plugin.string());
  return loaded;
}

/// Provider libraries reach ONNX Runtime through one global pointer, so only one can have them.
void claim_provider_libraries(const fs::path& ort) {
  static fs::path owner;
  if (owner.empty()) owner = real_path(ort);
  if (owner != real_path(ort)) {
    refuse("it comes with {}, and this process already uses a provider of {}; use one at a time",
           ort.string(), owner.string());
  }
}

LoadedProvider load(const Provider& provider) {
  const ProviderFiles files = find_files(provider);
  if (!files.plugin.empty()) {
    if (provider.check_machine != nullptr) provider.check_machine(/*is_for_auto=*/false);
    return load_plugin(provider, files.plugin);
  }
  if (files.library.empty()) {
    // A build lists NVIDIA's providers even if their libraries have not been copied with it.
    const OrtLibrary& ort = ort_library();
    if (!provider.needs_nvidia && is_built_in(provider)) return {provider, ort};
    const bool is_chosen = !variable("FERRY_ORT_LIBRARY").empty();
    refuse("{}; {}",
           is_chosen ? fmt::format("FERRY_ORT_LIBRARY is {}, which lacks it", ort.path.string())
                     : "no ONNX Runtime that was found has it",
           provider.how_to_get);
  }
  try {
    std::vector<NeededLibrary> libraries = needs_of(provider);
    load_libraries(libraries);
    claim_provider_libraries(files.ort);
    return {provider, ort_library(files.ort), {}, std::move(libraries)};
  } catch (const Error& error) {
    refuse("{}: {}; `ferry doctor --provider {}` says how to fix it", files.library.string(),
           error.what(), provider.name);
  }
}

/// Newer builds open these while a model runs, so they are not on the library's own list.
std::vector<std::string> cuda_extras(const LibrarySearch& search) {
  const std::vector<NeededLibrary> needs = search.needs();
  const auto major_needed = [&](std::string_view stem) {
    const auto has_stem = [&](const auto& library) { return stem_of(library.soname) == stem; };
    const auto found = std::ranges::find_if(needs, has_stem);
    return found == needs.end() ? 0 : major_of(found->soname);
  };
  std::vector<std::string> extras;
  if (major_needed("cudnn") == 0) extras.push_back(nvidia_library("cudnn", 9));
  // For Windows it holds a CUDA runtime of its own, and ferry needs one for its copies.
  const int linked = major_needed("cudart");
  const int cuda = linked != 0 ? linked : major_needed("cublas");
  if (linked == 0 && cuda != 0) extras.push_back(nvidia_library("cudart", cuda));
  // Few models need these, so they are taken if they are there.
  const std::string nvrtc =
      nvidia_library("nvrtc", cuda) + (cuda == 11 && !is_windows() ? ".2" : "");
  for (const std::string& soname : {nvrtc, nvidia_library("cufft", cuda - 1)}) {
    if (search.find(soname).is_usable()) extras.push_back(soname);
  }
  return extras;
}

/// Newer builds open TensorRT's plugins by their bare name, and go on without them.
std::vector<std::string> tensorrt_extras(const LibrarySearch& search) {
  for (const NeededLibrary& library : search.needs()) {
    if (stem_of(library.soname) != "nvinfer") continue;
    const std::string plugins = nvidia_library("nvinfer_plugin", major_of(library.soname));
    if (search.find(plugins).is_usable()) return {plugins};
  }
  return {};
}

}  // namespace

ProviderFiles find_files(const Provider& provider) {
  ProviderFiles files{.ort = default_ort_path(), .plugin = provider.plugin};
  if (!provider.plugin_package.empty()) files.plugin = find_plugin_in(provider.plugin_package);
  if (!files.plugin.empty() || provider.library.empty()) return files;
  const fs::path ort = find_ort_with(provider.library);
  if (ort.empty()) return files;
  return {.ort = ort, .library = ort.parent_path() / provider.library};
}

std::vector<NeededLibrary> needs_of(const Provider& provider) {
  const ProviderFiles files = find_files(provider);
  const fs::path& library = files.plugin.empty() ? files.library : files.plugin;
  if (library.empty()) return {};
  const LibrarySearch search(library);
  if (provider.behind.empty()) {
    return search.needs(provider.needs_nvidia ? cuda_extras(search) : std::vector<std::string>());
  }
  std::vector<NeededLibrary> needs = needs_of(provider_named(provider.behind));
  for (NeededLibrary& own : search.needs(tensorrt_extras(search))) {
    if (std::ranges::count(needs, own.soname, &NeededLibrary::soname) == 0) {
      needs.push_back(std::move(own));
    }
  }
  return needs;
}

std::vector<std::string> installed_providers() {
  std::vector<std::string> names;
  std::map<std::string, fs::path> packages = find_plugin_packages();
  for (const Provider& provider : all_providers()) {
    packages.erase(provider.name);
    const ProviderFiles files = find_files(provider);
    const bool has_file = !files.plugin.empty() || !files.library.empty();
    if (has_file || (!provider.needs_nvidia && is_built_in(provider)))
      names.push_back(provider.name);
  }
  for (const auto& [name, plugin] : packages) names.insert(names.begin(), name);
  return names;
}

const LoadedProvider& load_provider(const Provider& provider) {
  static auto& loaded = *new std::map<const Provider*, LoadedProvider>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const auto known = loaded.find(&provider);
  if (known != loaded.end()) return known->second;
  try {
    return loaded.emplace(&provider, load(provider)).first->second;
  } catch (const Error& error) {
    refuse("the {} provider is not available: {}", provider.name, error.what());
  }
}

const LoadedProvider& load_if_suitable(const Provider& provider) {
  about(fmt::format("the {} provider is not available", provider.name), [&] {
    if (provider.check_machine != nullptr) {
      if (find_files(provider).plugin.empty()) refuse("it is not installed");
      provider.check_machine(/*is_for_auto=*/true);
    }
    if (!provider.needs_nvidia) return;
    if (!has_nvidia_device()) refuse("this machine has no NVIDIA GPU");
    const NeededLibrary libcuda = LibrarySearch().find(nvidia_library("cuda"));
    if (find_files(provider).library.empty() || !libcuda.is_usable()) return;
    const NvidiaDriver driver = ask_driver(libcuda);
    if (driver.gpus.empty()) refuse("{}", driver.obstacle());
  });
  return load_provider(provider);
}

const Provider& loaded_provider(std::string_view name) {
  if (name != "auto") return load_provider(provider_named(name)).provider;
  static std::atomic_flag has_explained;  // A step may open a hundred sessions.
  const bool explains = !has_explained.test_and_set();
  for (const Provider& provider : all_providers().first(all_providers().size() - 1)) {
    try {
      if (provider.is_automatic) return load_if_suitable(provider).provider;
    } catch (const Error& error) {
      if (explains) log::detail(error.what());
    }
  }
  return load_provider(all_providers().back()).provider;
}

}  // namespace ferry
