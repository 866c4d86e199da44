#pragma once

#include "ir/onnx/wire.h"

namespace ferry::ir {

/// Says what bytes that did not parse are: another kind of file, or a model that is cut off.
[[noreturn]] void refuse_model(Bytes bytes, const WireError& error);

}  // namespace ferry::ir
