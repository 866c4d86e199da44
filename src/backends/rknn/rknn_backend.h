#pragma once

#include "backends/backend.h"

namespace ferry {

/// Runs a .rknn file on a Rockchip board's NPU, through the board's own librknnrt.
std::unique_ptr<Backend> open_rknn_backend(const ModelFile& file, const Options& options);

}  // namespace ferry
