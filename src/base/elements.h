#pragma once

#include <vector>

#include "ferry/tensor.h"

namespace ferry {

/// The elements of a tensor of any type. A complex number gives two.
std::vector<double> to_doubles(const Tensor& tensor);

}  // namespace ferry
