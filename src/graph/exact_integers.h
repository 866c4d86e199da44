#pragma once

#include "graph/graph.h"

namespace ferry::graph {

/// Stores the int8 weights of integer operators as uint8, which means the same. ONNX Runtime's
/// uint8 x int8 kernels saturate on some CPUs, and its own remedy is a part of its optimizer.
void make_integer_products_exact(Module& module);

/// The elements of an int8 tensor plus 128.
Tensor shifted_to_uint8(const Tensor& tensor);

}  // namespace ferry::graph
