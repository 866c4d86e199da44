#include "steps/level.h"

#include "analysis/read.h"
#include "backends/ort/save_optimized.h"
#include "base/error.h"
#include "ir/onnx/io.h"
#include "model_file/run_limits.h"
#include "os/temporary_folder.h"

namespace ferry::steps {

Options::Optimization level_named(const std::string& name) {
  using enum Options::Optimization;
  for (const Options::Optimization level : {basic, extended, all}) {
    if (to_string(level) == name) return level;
  }
  refuse("there is no level \"{}\"; expected basic, extended or all", name);
}

ir::Module optimized_by_runtime(const ir::Module& module, Options::Optimization level) {
  const TemporaryFolder folder;
  const std::filesystem::path given = folder.path() / "given.onnx";
  const std::filesystem::path result = folder.path() / "result.onnx";
  ir::write_onnx(module, given, ir::ExternalData::only_if_too_large);

  save_optimized(ModelFile(given), level, result);
  return analysis::read_model(result);  // Its weights stay mapped when the folder has gone.
}

}  // namespace ferry::steps
