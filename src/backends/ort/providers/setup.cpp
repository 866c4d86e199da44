#include "backends/ort/providers/setup.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "backends/ort/ort.h"
#include "backends/ort/providers/engine_cache.h"
#include "backends/ort/session.h"
#include "base/error.h"
#include "os/mapped_file.h"

namespace ferry {
namespace {

/// In front of a key, it lets through an option that is newer than the table.
constexpr std::string_view unchecked = "ort.";

/// In the order of OrtHardwareDeviceType.
constexpr auto device_kinds = std::to_array<std::string_view>({"cpu", "gpu", "npu"});

Device parse_device(std::string text) {
  int number = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, number);
  if (parsed.ec == std::errc() && parsed.ptr == end && number >= 0) return {.number = number};
  for (char& letter : text) letter = static_cast<char>(std::tolower(letter & 0xff));
  if (!text.empty() && std::ranges::count(device_kinds, text) == 0) {
    refuse("the device is \"{}\"; expected a number from 0, or one of {}", text,
           fmt::join(device_kinds, ", "));
  }
  return {.kind = text};
}

const OrtEpDevice* choose_device(const LoadedProvider& loaded, const Device& wanted) {
  const OrtLibrary& ort = loaded.ort;
  std::vector<std::string> choices;
  for (const OrtEpDevice* device : loaded.devices) {
    const auto type =
        static_cast<std::size_t>(ort->HardwareDevice_Type(ort->EpDevice_Device(device)));
    const std::string_view kind = type < device_kinds.size() ? device_kinds.at(type) : "other";
    if (wanted.kind.empty() ? wanted.number.value_or(0) == std::ssize(choices)
                            : wanted.kind == kind) {
      return device;
    }
    choices.push_back(fmt::format("{} ({})", choices.size(), kind));
  }
  refuse("it has no device {} here, only {}",
         wanted.number ? std::to_string(*wanted.number) : wanted.kind, fmt::join(choices, ", "));
}

}  // namespace

bool has_option(const Provider& provider, const std::string& key) {
  if (!provider.options || provider.options->empty()) return false;
  return key.starts_with(unchecked) || std::ranges::count(*provider.options, key) > 0;
}

void check_request(const Provider& provider, const Options& options) {
  for (const auto& [key, value] : options.provider_options) {
    if (!provider.options) break;
    if (provider.options->empty()) {
      refuse("the {} provider has no options, but was given \"{}\"", provider.name, key);
    }
    if (!has_option(provider, key)) {
      refuse("the {} provider has no option \"{}\"; it has {}", provider.name, key,
             fmt::join(*provider.options, ", "));
    }
  }
  const Device device = parse_device(options.device);
  const bool is_other_kind = !device.kind.empty() && device.kind != provider.hardware;
  if (!provider.hardware.empty() &&
      (is_other_kind || (provider.hardware == "cpu" && device.number > 0))) {
    refuse("the {} provider has no device {}: it runs on the {}", provider.name, options.device,
           provider.hardware);
  }
}

ProviderSetup::ProviderSetup(const LoadedProvider& loaded_provider, const ModelHeader& model_header,
                             const Options& session_options, std::filesystem::path model_path,
                             Bytes model_bytes)
    : loaded(loaded_provider),
      header(model_header),
      options(session_options),
      path(std::move(model_path)),
      bytes(model_bytes),
      device(parse_device(options.device)) {
  for (const auto& [key, value] : options.provider_options) {
    settings[key.substr(key.starts_with(unchecked) ? unchecked.size() : 0)] = value;
  }
  if (loaded.provider.tune == nullptr) return;
  about(fmt::format("the {} provider cannot start", loaded.provider.name),
        [&] { loaded.provider.tune(*this); });
}

void ProviderSetup::add_to(OrtSessionOptions* session) const {
  const Provider& provider = loaded.provider;
  const OrtLibrary& ort = loaded.ort;
  const OrtLog log;
  for (const auto& [key, value] : session_config) set_config(ort, session, key.c_str(), value);
  try {
    if (!loaded.devices.empty()) {
      const OrtEpDevice* chosen = choose_device(loaded, device);
      const KeysAndValues pairs(settings);
      ort.check(ort->SessionOptionsAppendExecutionProvider_V2(
          session, ort.environment, &chosen, 1, pairs.keys.data(), pairs.values.data(),
          settings.size()));
    } else if (provider.append != nullptr) {
      provider.append(ort, session, settings);
    }
    if (!provider.behind.empty())
      provider_named(provider.behind).append(ort, session, settings_behind);
  } catch (const Error& error) {
    // Why a library did not load is said only in the log.
    const bool is_bare = std::string_view(error.what()).ends_with("Failed to load shared library");
    refuse("the {} provider cannot start: {}", provider.name,
           is_bare && !log.errors.empty() ? log.errors.front().c_str() : error.what());
  }
}

std::string ProviderSetup::model_digest() const {
  if (path.empty()) return digest(bytes);
  std::string key = digest(MappedFile(path).bytes());
  for (const std::string& weights : header.external_files)
    key += digest(MappedFile(path.parent_path() / weights).bytes());
  return key;
}

KeysAndValues::KeysAndValues(const ProviderSettings& settings) {
  for (const auto& [key, value] : settings) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
}

}  // namespace ferry
