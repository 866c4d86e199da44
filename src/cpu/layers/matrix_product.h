#pragma once

#include "cpu/layers/lowering.h"

namespace ferry::cpu {

/// A MatMul of two tensors that are both computed, as in linear attention.
OrDeclined<Lowered> lower_matrix_product(const Node& node, const Lowering& lowering);

}  // namespace ferry::cpu
