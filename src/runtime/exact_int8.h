// Without VNNI, ONNX Runtime's x86 kernels for uint8 x int8 saturate at 16 bits, in silence.
#pragma once

struct OrtSessionOptions;

namespace ferry {

/// Whether this CPU is one on which they do.
bool ort_int8_saturates();

/// On such a CPU, has the optimizer store weights as uint8, whose kernels are slower and exact.
void keep_int8_exact(OrtSessionOptions* session);

}  // namespace ferry
