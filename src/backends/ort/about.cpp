#include "backends/ort/about.h"

#include <algorithm>

#include "backends/ort/providers.h"
#include "backends/ort/session.h"
#include "ferry/error.h"
#include "ir/builder.h"
#include "ir/onnx/io.h"

namespace ferry {
namespace {

bool loads_empty_model(const Provider& provider, std::int64_t ir_version, std::int64_t opset) {
  const OrtLibrary& ort = load_provider(provider).ort;
  ir::Module module;
  module.info = {.ir_version = ir_version, .opsets = {{"", opset}}};
  ir::Builder::set_label(module.graph(), "empty", "");
  ir::Builder::add_output(ir::Builder::add_input(module.graph(), "x", ElementType::float32, {}));
  try {
    open_session(ort, *new_session_options(ort, {}, Options::Optimization::none),
                 as_bytes(serialize_onnx(module)));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

const std::string& ort_version(const std::filesystem::path& library) {
  return ort_library(library).version;
}
const std::string& ort_version(const Provider& provider) {
  return load_provider(provider).ort.version;
}

std::vector<std::string> built_in_providers(const std::filesystem::path& library) {
  return ort_library(library).provider_names();
}

bool reads_ir_version(const Provider& provider, std::int64_t version) {
  return loads_empty_model(provider, version, 13);
}

std::int64_t newest_opset(const Provider& provider, std::int64_t up_to) {
  constexpr std::int64_t oldest = 7;
  constexpr std::int64_t beyond_any = 64;
  for (std::int64_t version = std::min(up_to, beyond_any); version > oldest; --version) {
    if (loads_empty_model(provider, 8, version)) return version;
  }
  return oldest;
}

}  // namespace ferry
