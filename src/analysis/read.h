// Reading a model for the tools, which rely on its nodes fitting ONNX's schemas.
#pragma once

#include <filesystem>
#include <memory>

#include "analysis/shapes.h"
#include "ir/onnx/io.h"

namespace ferry::analysis {

/// Refuses a standard node that lacks an input or output that its schema requires, so a rule need
/// not test those for null; ranks and attribute values are not checked. An operator that ONNX does
/// not define at the model's opset becomes a custom one. Rewriters then infer shapes.
Module with_schemas(Module module);

// read_onnx() and parse_onnx(), followed by with_schemas().
Module read_model(const std::filesystem::path& path);
Module parse_model(Bytes bytes, const std::filesystem::path& folder = {},
                   const std::shared_ptr<const void>& owner = nullptr);

}  // namespace ferry::analysis
