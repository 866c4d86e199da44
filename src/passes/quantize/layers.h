// The nodes whose weights can be int8.
#pragma once

#include <string>
#include <vector>

#include "ferry/quantize.h"
#include "passes/common/layer.h"
#include "passes/quantize/settings.h"

namespace ferry::passes::quantization {

using ir::Module;
using ir::Node;
using ir::Value;

/// In the order in which they run. Nodes with weights that cannot be int8 go to `left_float`, as do
/// those that `keep_float` names.
std::vector<Layer> find_layers(const Module& module, const Settings& settings,
                               const std::vector<std::string>& keep_float,
                               std::vector<QuantizeReport::FloatLayer>& left_float);

/// Those that read an input on a grid from calibration.
std::vector<Layer> static_layers(std::vector<Layer> layers);

/// Dynamic where matrix products do more of the arithmetic than convolutions, on these inputs.
Mode suitable_mode(const Module& module, const Tensors& inputs);

void refuse_if_quantized(const Module& module);

}  // namespace ferry::passes::quantization
