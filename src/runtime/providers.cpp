#include "runtime/providers.h"

#include <fmt/ranges.h>

#include <array>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "runtime/ort.h"

namespace ferry {
namespace {

const OrtEpDevice* find_device(std::string_view provider) {
  const OrtEpDevice* const* devices = nullptr;
  std::size_t count = 0;
  check(ort().GetEpDevices(ort_library().environment, &devices, &count));
  for (const OrtEpDevice* device : std::span(devices, count)) {
    if (ort().EpDevice_EpName(device) == provider) return device;
  }
  return nullptr;
}

const OrtEpDevice* register_plugin() {
  // A program that uses this same ONNX Runtime may have registered the plugin itself.
  if (const OrtEpDevice* device = find_device(plugin_name)) return device;
  const std::filesystem::path path = plugin_path();
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) refuse("{} is missing", path.string());
  check(
      ort().RegisterExecutionProviderLibrary(ort_library().environment, plugin_name, path.c_str()));
  const OrtEpDevice* device = find_device(plugin_name);
  if (device == nullptr) refuse("{} does not support this CPU", path.string());
  return device;
}

const OrtEpDevice* plugin_device() {
  static const OrtEpDevice* const device = register_plugin();
  return device;
}

void add_plugin(OrtSessionOptions* session, const Options& options) {
  auto settings = options.provider_options;
  settings.emplace("threads", std::to_string(options.threads));
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : settings) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  const OrtEpDevice* device = plugin_device();
  check(ort().SessionOptionsAppendExecutionProvider_V2(session, ort_library().environment, &device,
                                                       1, keys.data(), values.data(), keys.size()));
}

/// ONNX Runtime adds its CPU provider to every session.
void add_cpu(OrtSessionOptions*, const Options& options) {
  if (!options.provider_options.empty()) {
    refuse("the cpu provider has no options, but was given \"{}\"",
           options.provider_options.begin()->first);
  }
}

constexpr auto providers = std::to_array<Provider>({
    {.name = "ferry",
     .load = [] { plugin_device(); },
     .add_to = add_plugin,
     .profiles_layers = true},
    {.name = "cpu", .load = [] {}, .add_to = add_cpu},
});

}  // namespace

std::span<const Provider> all_providers() { return providers; }

const Provider& provider_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Provider& provider : providers) {
    if (provider.name == name) return provider;
    names.push_back(provider.name);
  }
  refuse("there is no provider \"{}\"; choose one of auto, {}", name, fmt::join(names, ", "));
}

const Provider& loaded_provider(std::string_view name) {
  for (const Provider& provider : providers) {
    if (name != "auto") break;
    try {
      provider.load();
      return provider;
    } catch (const Error& error) {
      log::detail(fmt::format("the {} provider is not available: {}", provider.name, error.what()));
    }
  }
  const Provider& named = provider_named(name);
  about(fmt::format("the {} provider is not available", name), named.load);
  return named;
}

std::filesystem::path plugin_path() { return library_folder() / "libferry_cpu.so"; }

}  // namespace ferry
