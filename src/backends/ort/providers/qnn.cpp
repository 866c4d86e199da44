// Qualcomm's provider, which compiles a model of fixed shapes into a context for the NPU.
#include <fmt/ranges.h>

#include "backends/ort/ort.h"
#include "backends/ort/providers/engine_cache.h"
#include "backends/ort/providers/tuning.h"
#include "base/error.h"
#include "base/log.h"
#include "model_file/input_check.h"
#include "os/mapped_file.h"
#include "os/platform.h"
#include "os/shared_library.h"
#include "os/system.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

constexpr const char* cache_layout = "qnn-1";  // The number is the format's version.

bool is_emulated() { return !is_windows() && own_architecture() == "x86_64"; }

void choose_backend(ProviderSetup& setup, const fs::path& plugin) {
  if (setup.settings.contains("backend_type") || setup.settings.contains("backend_path")) return;
  const std::string& kind = setup.device.kind;
  const std::string backend = library_file(kind == "cpu"   ? "QnnCpu"
                                           : kind == "gpu" ? "QnnGpu"
                                                           : "QnnHtp");
  // Without it, ORT would leave every node to its own CPU kernels.
  if (!plugin.empty() && !is_there(plugin.parent_path() / backend))
    refuse("{} has no {}; leave out --device, or give backend_path", plugin.parent_path().string(),
           backend);
  const fs::path path = plugin.parent_path() / backend;
  setup.settings["backend_path"] = path.string();
  if (!plugin.empty() && is_emulated() && loaded_library(backend).empty())
    load_talkative_library(path);
}

void use_context(ProviderSetup& setup) {
  const fs::path file = setup.cache->engine_folder() / "context.onnx";
  const bool is_cached = is_there(file);
  log::detail(fmt::format("{} {}", is_cached ? "using the context in" : "compiling a context into",
                          file.string()));
  setup.compiled_model = is_cached ? file : fs::path();
  if (is_cached) return;
  setup.session_config = {{"ep.context_enable", "1"},
                          {"ep.context_embed_mode", "1"},
                          {"ep.context_file_path", file.string()}};
}

void use_cache(ProviderSetup& setup, const fs::path& library) {
  const std::string key = fmt::format("{} {} {}", setup.model_digest(), setup.loaded.ort.version,
                                      digest(MappedFile(library).bytes()));
  try {
    setup.cache = std::make_shared<EngineCache>(
        cache_root() / cache_layout, key,
        fmt::format("{} {}", setup.settings, static_cast<int>(setup.options.optimization)));
  } catch (const Error& error) {
    return log::warning(fmt::format(
        "{}; the model is compiled anew each time, unless you set FERRY_CACHE_DIR", error.what()));
  }
  use_context(setup);
}

bool recover(ProviderSetup& setup, std::string_view error) {
  // A context may be another chip's.
  if (!setup.compiled_model.empty()) {
    setup.cache->discard();
    use_context(setup);
    return setup.compiled_model.empty();
  }
  // Unless it is told which chip to be, the emulator lacks some float operators.
  constexpr const char* snapdragon_8_gen_3 = "57";
  if (is_emulated() && error.find("finalize") != std::string_view::npos &&
      setup.settings.emplace("soc_model", snapdragon_8_gen_3).second)
    return true;
  // Not every model can be written as a context.
  return !std::exchange(setup.session_config, {}).empty();
}

}  // namespace

void tune_qnn(ProviderSetup& setup) {
  for (const TensorInfo& input : setup.header.inputs) {
    if (!has_dynamic_axis(input)) continue;
    refuse(
        "input \"{0}\" is {1}, and it takes only fixed shapes; fix them with `ferry simplify "
        "--shape {0}:1,...`",
        input.name, describe(input));
  }
  const ProviderFiles files = find_files(setup.loaded.provider);
  if (setup.loaded.devices.empty()) take_device_number(setup);
  choose_backend(setup, files.plugin);
  setup.settings.emplace("offload_graph_io_quantization", "0");
  const bool caches = is_on(setup.settings, "context_cache", true);
  setup.settings.erase("context_cache");
  const fs::path& library = files.plugin.empty() ? files.library : files.plugin;
  if (caches && !library.empty()) use_cache(setup, library);
  setup.recover = [&setup](std::string_view error) { return recover(setup, error); };
}

}  // namespace ferry
