#pragma once

namespace onnx {
class ModelProto;

// Its header includes every adapter, which takes a minute to compile.
namespace version_conversion {
// NOLINTNEXTLINE(readability-identifier-naming)
ModelProto ConvertVersion(const ModelProto& model, int target_version);
}  // namespace version_conversion
}  // namespace onnx

namespace ferry::analysis {

/// Converts a model from one version of the default opset to the one before.
void downgrade_from(onnx::ModelProto& model, int version);

}  // namespace ferry::analysis
