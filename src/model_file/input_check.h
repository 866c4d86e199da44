// Checks a caller's tensors against a model's inputs, with better errors than ONNX Runtime's.
#pragma once

#include <string>

#include "ferry/options.h"
#include "model_file/header.h"

namespace ferry {

bool has_dynamic_axis(const TensorInfo& input);

bool fits(const TensorInfo& input, const Shape& shape);

/// Refuses an unknown name, a missing input, or a wrong type or shape.
void check_inputs(const ModelHeader& header, const Tensors& inputs);

/// `"ids" int64 [batch,length], "mask" int64 [batch,length]`
std::string describe(const std::vector<TensorInfo>& infos);

/// The input of this name, required or optional. Refuses a name that the model does not have.
const TensorInfo& input_named(const ModelHeader& header, const std::string& name);

}  // namespace ferry
