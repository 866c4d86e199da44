#include "model_file/header.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ir/facts.h"
#include "ir/onnx/io.h"
#include "ir/ort_format/reader.h"
#include "model_file/rknn_file.h"
#include "os/mapped_file.h"

namespace ferry {

std::optional<TensorInfo> declared_info(const ir::Value& value) {
  const std::optional<ElementType> type = declared_type(value);
  if (!type) return std::nullopt;
  TensorInfo info{.name = value.name(), .type = *type};
  if (!value.declaration()->shape) return info;
  info.shape.emplace();
  for (const ir::DeclaredAxis& axis : *value.declaration()->shape) {
    info.shape->push_back(std::max<std::int64_t>(axis.size.value_or(-1), -1));
    info.axis_names.push_back(axis.name == "?" ? "" : axis.name);
  }
  return info;
}

ModelHeader header_of(const ir::Module& module, const std::string& name) {
  ModelHeader header{name, module.info.ir_version};
  for (const auto& [domain, version] : module.info.opsets) {
    header.opsets[domain == "ai.onnx" ? "" : domain] = version;
  }
  for (const auto& [key, value] : module.info.metadata) header.metadata[key] = value;
  for (const ir::Value* input : module.graph().inputs()) {
    if (auto info = declared_info(*input)) {
      (input->initializer() ? header.optional_inputs : header.inputs).push_back(std::move(*info));
    } else if (!input->initializer()) {
      header.non_numeric_inputs.push_back(input->name());
    }
  }
  for (const ir::Value* output : module.graph().outputs()) {
    if (auto info = declared_info(*output)) {
      header.ranges[info->name] = prove_range(*output);
      header.outputs.push_back(std::move(*info));
    } else {
      header.non_numeric_outputs.push_back(output->name());
    }
  }
  for (const ir::Node* node : module.graph().all_nodes()) ++header.operators[qualified_op(*node)];
  for (const ir::Function& function : module.info.functions) {
    for (const std::string& op : function.operators) ++header.operators[op];
  }
  for (const auto& file : module.info.weight_files) header.external_files.insert(file.string());
  return header;
}

ir::Module outline_of(Bytes bytes, const std::string& name) {
  return (ir::is_ort_format(bytes) ? ir::read_ort_outline : ir::read_outline)(bytes, name);
}

ModelHeader parse_header(Bytes bytes, const std::string& name) {
  return header_of(outline_of(bytes, name), name);
}

ModelHeader read_header(const std::filesystem::path& path) {
  const MappedFile file(path);
  return is_rknn(file.bytes()) ? read_rknn_header(path, file.bytes(), path.string())
                               : parse_header(file.bytes(), path.string());
}

std::string describe(const TensorInfo& info) {
  if (!info.shape) return fmt::format("{} of any shape", to_string(info.type));
  std::vector<std::string> axes = info.axis_names;
  axes.resize(info.shape->size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t size = (*info.shape)[i];
    if (size >= 0) axes[i] = std::to_string(size);
    if (axes[i].empty()) axes[i] = "?";
  }
  return fmt::format("{} [{}]", to_string(info.type), fmt::join(axes, ","));
}

}  // namespace ferry
