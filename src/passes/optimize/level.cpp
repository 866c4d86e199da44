#include "passes/optimize/level.h"

#include "backends/ort/exact_int8.h"
#include "backends/ort/ort.h"
#include "backends/ort/session_options.h"
#include "base/error.h"
#include "graph/onnx/io.h"
#include "model_file/run_limits.h"
#include "os/temporary_folder.h"

namespace ferry::passes {
namespace {

Options::Optimization level_named(const std::string& name) {
  using enum Options::Optimization;
  for (const Options::Optimization level : {basic, extended, all}) {
    if (to_string(level) == name) return level;
  }
  refuse("there is no level \"{}\"; expected basic, extended or all", name);
}

}  // namespace

void check_level(const std::string& level) { level_named(level); }

graph::Module optimized_by_runtime(const graph::Module& module, const std::string& level) {
  const TemporaryFolder folder;
  const std::filesystem::path given = folder.path() / "given.onnx";
  const std::filesystem::path result = folder.path() / "result.onnx";
  graph::write_onnx(module, given, graph::ExternalData::only_if_too_large);

  const ModelFile file(given);
  const auto owner = new_session_options(ort_library(), file.header(), level_named(level));
  OrtSessionOptions* settings = owner.get();
  check(ort().SetOptimizedModelFilePath(settings, result.c_str()));
  // With its weights in a second file, it may be over 2 GB.
  check(ort().AddSessionConfigEntry(
      settings, "session.optimized_model_external_initializers_file_name", "result.data"));
  check(ort().AddSessionConfigEntry(settings, "session.disable_prepacking", "1"));
  if (ort_int8_saturates() && can_saturate(file)) ask_for_exact_int8(ort_library(), settings);
  OrtSession* session = nullptr;
  about("ONNX Runtime cannot optimize it", [&] {
    check(ort().CreateSession(ort_library().environment, given.c_str(), settings, &session));
  });
  ort().ReleaseSession(session);
  return graph::read_onnx(result);  // Its weights stay mapped when the folder has gone.
}

}  // namespace ferry::passes
