#pragma once

#include "cpu/dense/operator.h"

namespace ferry::cpu::dense {

/// An input of 8 bits as floats, less the zero point at `zero_index`. A list of zero points runs
/// along the axis that has `trailing` axes after it.
Tensor centred(const Call& call, std::size_t index, std::size_t zero_index, Index trailing);

/// matmul() of two such tensors, exactly, as int32.
Tensor integer_matmul(const Context& context, const Tensor& a, const Tensor& b);

}  // namespace ferry::cpu::dense
