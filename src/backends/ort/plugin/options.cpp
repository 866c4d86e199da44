#include "backends/ort/plugin/options.h"

#include <charconv>
#include <memory>
#include <string_view>

#include "os/cpu_info.h"

namespace ferry::provider {
namespace {

constexpr std::string_view prefix = "ep.ferrycpuexecutionprovider.";
constexpr int most_threads = 4096;

void set(Options& options, const std::string& key, const std::string& value) {
  const auto expect = [&](bool valid, const std::string& expected) {
    if (!valid) {
      throw Error("the provider option " + key + " is \"" + value + "\"; expected " + expected);
    }
  };
  if (key == "precision") {
    options.engine.precision = cpu::precision_named(value, options.engine.cpu);
  } else if (key == "claim") {
    expect(value == "faster" || value == "all", "faster or all");
    options.claim = value == "all" ? cpu::Claim::all : cpu::Claim::faster;
  } else if (key == "threads") {
    int& threads = options.engine.threads;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), threads);
    expect(error == std::errc() && *end == '\0' && threads >= 0 && threads <= most_threads,
           "a whole number from 0 to " + std::to_string(most_threads));
  } else if (key == "profile") {
    options.profile_path = value;
    options.engine.profile = !value.empty();
  } else if (key == "reasons") {
    options.reasons_path = value;
  } else {
    throw Error(std::string(provider_name) + " has no option \"" + key +
                "\"; it has precision, claim, threads, profile and reasons");
  }
}

}  // namespace

Options read_options(Ort ort, const OrtSessionOptions* session) {
  const std::unique_ptr<OrtKeyValuePairs, void (*)(OrtKeyValuePairs*)> entries(
      ort.get(ort->GetSessionOptionsConfigEntries, session), ort->ReleaseKeyValuePairs);
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  std::size_t count = 0;
  ort->GetKeyValuePairs(entries.get(), &keys, &values, &count);

  Options options{.engine = {.cpu = allowed_cpu()}};
  for (std::size_t i = 0; i < count; ++i) {
    const std::string key = keys[i];
    if (key.starts_with(prefix)) set(options, key.substr(prefix.size()), values[i]);
  }
  return options;
}

}  // namespace ferry::provider
