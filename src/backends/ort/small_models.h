// Models of a few bytes, written without protobuf, with which to ask ONNX Runtime questions.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "backends/ort/ort.h"
#include "ferry/tensor.h"
#include "model_file/wire_writer.h"

namespace ferry {

/// The ModelProto around a GraphProto's fields.
std::string model_around(const std::string& graph, std::int64_t ir_version, std::int64_t opset);

/// The ValueInfoProto of a float tensor.
std::string float_value(std::string_view name, const Shape& shape);

/// Whether it accepts these versions at all. Asking is surer than a table of its releases.
bool loads_empty_model(const OrtLibrary& ort, std::int64_t ir_version, std::int64_t opset);

/// The newest version of ONNX's operators that it loads, up to `wanted`.
std::int64_t newest_opset(const OrtLibrary& ort, std::int64_t wanted);

}  // namespace ferry
