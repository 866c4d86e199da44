// What the command is told of ONNX Runtime in a build with none.
#include "backends/ort/about.h"
#include "backends/ort/exact_int8.h"
#include "backends/ort/open.h"
#include "backends/ort/providers.h"
#include "base/error.h"

namespace ferry {

std::span<const Provider> all_providers() {
  static const Provider own{.name = "ferry", .hardware = "cpu", .is_automatic = true};
  return {&own, 1};
}

const Provider& provider_named(std::string_view name) {
  if (name == all_providers().front().name) return all_providers().front();
  refuse("the provider \"{}\" needs ONNX Runtime, which this ferry is built without; use ferry",
         name);
}

const Provider& loaded_provider(std::string_view name) {
  return name == "auto" ? all_providers().front() : provider_named(name);
}

std::vector<std::string> installed_providers() { return {all_providers().front().name}; }

// The backend checks its own options.
bool has_option(const Provider& /*provider*/, const std::string& /*key*/) { return false; }
void check_request(const Provider& /*provider*/, const Options& /*options*/) {}

std::filesystem::path default_ort_path() { return {}; }

const std::string& ort_version(const std::filesystem::path& /*library*/) {
  static const std::string none;
  return none;
}

bool ort_int8_saturates() { return false; }
bool can_saturate(const ModelFile& /*file*/) { return false; }

// NOLINTNEXTLINE(performance-unnecessary-value-param)
std::vector<LayerTime> time_ort_layers(const ModelFile& file, Options /*options*/,
                                       const Tensors& /*inputs*/, int /*runs*/) {
  fail_internally("{} was not run by ONNX Runtime", file.header().name);
}

}  // namespace ferry
