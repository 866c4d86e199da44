#include "passes/optimize/level.h"

#include "base/error.h"
#include "base/temporary_folder.h"
#include "graph/onnx/io.h"
#include "runtime/exact_int8.h"
#include "runtime/ort.h"

namespace ferry::passes {
namespace {

GraphOptimizationLevel level_named(const std::string& level) {
  if (level == "basic") return ORT_ENABLE_BASIC;
  if (level == "extended") return ORT_ENABLE_EXTENDED;
  if (level == "all") return ORT_ENABLE_ALL;
  refuse("there is no level \"{}\"; expected basic, extended or all", level);
}

}  // namespace

void check_level(const std::string& level) { level_named(level); }

graph::Module optimized_by_runtime(const graph::Module& module, const std::string& level) {
  const TemporaryFolder folder;
  const std::filesystem::path given = folder.path() / "given.onnx";
  const std::filesystem::path result = folder.path() / "result.onnx";
  graph::write_onnx(module, given, graph::ExternalData::only_if_too_large);

  OrtSessionOptions* settings = nullptr;
  check(ort().CreateSessionOptions(&settings));
  const OrtPointer<OrtSessionOptions> owner(settings, ort().ReleaseSessionOptions);
  check(ort().SetIntraOpNumThreads(settings, 1));
  check(ort().SetSessionLogSeverityLevel(settings, ORT_LOGGING_LEVEL_FATAL));
  check(ort().SetSessionGraphOptimizationLevel(settings, level_named(level)));
  check(ort().SetOptimizedModelFilePath(settings, result.c_str()));
  // With its weights in a second file, it may be over 2 GB.
  check(ort().AddSessionConfigEntry(
      settings, "session.optimized_model_external_initializers_file_name", "result.data"));
  check(ort().AddSessionConfigEntry(settings, "session.disable_prepacking", "1"));
  ExactInt8(read_header(given), Options::Optimization::all).add_to(ort_library(), settings);
  OrtSession* session = nullptr;
  about("ONNX Runtime cannot optimize it", [&] {
    check(ort().CreateSession(ort_library().environment, given.c_str(), settings, &session));
  });
  ort().ReleaseSession(session);
  return graph::read_onnx(result);  // Its weights stay mapped when the folder has gone.
}

}  // namespace ferry::passes
