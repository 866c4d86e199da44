// What a reduced build of ONNX Runtime needs: the model as .ort, and the list of its operators.
#pragma once

#include <filesystem>
#include <string>

#include "model_file/ort_format.h"

namespace ferry::bundling {

constexpr const char* operator_config = "required_operators.config";

/// Has this machine's ONNX Runtime optimize the model for any CPU of the target's kind.
void write_ort_model(const std::filesystem::path& onnx, const std::string& target,
                     const std::filesystem::path& path);

/// In the form that `--include_ops_by_config` reads.
std::string to_config(const OperatorVersions& operators);

/// Refuses operators that a build from that file lacks.
void check_operators(const OperatorVersions& needed, const std::filesystem::path& config);

}  // namespace ferry::bundling
