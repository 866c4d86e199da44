#pragma once

#include <string>

namespace ferry {

/// A line each for ferry's version, ONNX Runtime's, and the instruction set in use. Where one
/// cannot be told, its line says why.
std::string describe_versions();

}  // namespace ferry
