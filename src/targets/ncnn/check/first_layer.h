#pragma once

#include <optional>
#include <string>

#include "compare/first_difference.h"
#include "ferry/verify.h"
#include "targets/ncnn/check/param.h"
#include "targets/ncnn/check/process.h"

namespace ferry::verification {

/// The first layer that fails, or whose blob differs and leads to `output` with no blob
/// between that agrees again. `ncnn` has been fed the model's sample, and keeps its blobs. A blob
/// is compared with the value of its name or, if no names were kept, with all values of its size.
std::optional<NodeDifference> first_wrong_layer(const Witness& model, const NcnnParam& param,
                                                NcnnProcess& ncnn, const std::string& output,
                                                double min_snr_db);

/// ncnn's result in the type and shape of `expected`, if it differs from that only by axes of 1 or
/// by those that ncnn has no room for.
Tensor conformed(const Tensor& actual, const Tensor& expected);

}  // namespace ferry::verification
