// What a reduced build of ONNX Runtime needs: the model as .ort, and the list of its operators.
#pragma once

#include <filesystem>
#include <string>

#include "ir/ort_format/reader.h"

namespace ferry::bundling {

constexpr const char* operator_config = "required_operators.config";

/// In the form that `--include_ops_by_config` reads.
std::string to_config(const ir::OperatorVersions& operators);

/// Refuses operators that a build from that file lacks.
void check_operators(const ir::OperatorVersions& needed, const std::filesystem::path& config);

}  // namespace ferry::bundling
