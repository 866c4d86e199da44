// On ARM, ncnn keeps weights and activations in 16 bits unless a layer's line says otherwise.
#pragma once

#include <functional>

#include "ferry/verify.h"
#include "targets/ncnn/network.h"

namespace ferry::ncnn {

/// Sets `needs_float32` on as few layers as it can, until `check` of the network does not differ.
/// Returns that check. If any layer needs it, the network gains layers that widen their inputs.
/// 16-bit arithmetic is switched off unless the check passes with room to spare.
Comparison keep_float32_where_needed(Network& network, const std::function<Comparison()>& check);

}  // namespace ferry::ncnn
