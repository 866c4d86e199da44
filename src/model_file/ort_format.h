// ONNX Runtime's own format, .ort, which is all that its minimal builds load.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "model_file/header.h"
#include "os/file.h"

namespace ferry {

bool is_ort_format(Bytes bytes);

ModelHeader parse_ort_header(Bytes bytes, const std::string& name);

/// Operators by their domain ("ai.onnx" for ONNX's own) and the opset that last changed them.
using OperatorVersions = std::map<std::pair<std::string, int>, std::set<std::string>>;

/// Those of every node, in subgraphs too.
OperatorVersions operators_of_ort_model(Bytes bytes);

/// Whether it has int8 weights that are large enough to saturate.
bool ort_model_has_wide_int8(Bytes bytes);

}  // namespace ferry
