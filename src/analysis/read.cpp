#include "analysis/read.h"

#include "analysis/onnx/standard.h"
#include "base/error.h"
#include "ir/builder.h"

namespace ferry::analysis {

Module with_schemas(Module module) {
  for (Node* node : module.graph().all_nodes()) {
    if (node->is_standard() && !has_schema(*node)) Builder::mark_as_custom(*node);
    check_against_schema(*node);
  }
  module.info.infer = infer_outputs;
  return module;
}

Module read_model(const std::filesystem::path& path) {
  Module module = read_onnx(path);
  return about(path.string(), [&] { return with_schemas(std::move(module)); });
}

Module parse_model(Bytes bytes, const std::filesystem::path& folder,
                   const std::shared_ptr<const void>& owner) {
  Module module = parse_onnx(bytes, folder, owner);
  return about("the model", [&] { return with_schemas(std::move(module)); });
}

}  // namespace ferry::analysis
