// ONNX Runtime's own format, .ort, which is all that its minimal builds load.
#pragma once

#include <map>
#include <set>
#include <string>

#include "ir/graph.h"
#include "os/file.h"

namespace ferry::ir {

bool is_ort_format(Bytes bytes);

/// Like read_outline(), but not to be written: of attributes it has only floats and graphs, and of
/// weights only small ones and int8 ones.
Module read_ort_outline(Bytes bytes, const std::string& name);

/// Operators by their domain ("ai.onnx" for ONNX's own) and the opset that last changed them.
using OperatorVersions = std::map<std::pair<std::string, int>, std::set<std::string>>;

/// Those of every node, in subgraphs too.
OperatorVersions operators_of_ort_model(Bytes bytes);

}  // namespace ferry::ir
