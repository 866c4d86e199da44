#pragma once

#include <cstddef>

#include "passes/common/layer.h"
#include "passes/common/matrix.h"

namespace ferry::passes {

/// The layer's im2col rows, at up to `most` output positions, which `seed` spreads evenly. A row
/// has the `depth` terms of each group in turn, in the weight's order.
Matrix sample_patches(const Layer& layer, const Tensor& input, std::size_t most, unsigned seed);

/// The elements along `axis`, at up to `most` positions of the other axes. For a layer's output,
/// they are the positions that sample_patches takes with the same `most` and `seed`.
Matrix sample_channels(const Tensor& tensor, std::size_t axis, std::size_t most, unsigned seed);

}  // namespace ferry::passes
