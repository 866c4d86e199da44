#pragma once

#include "ferry/convert.h"

namespace ferry::rknn {

/// ferry::convert, to `file` and its description. `accuracy` has the data and the budget.
ConvertReport convert(const std::filesystem::path& input, const std::filesystem::path& file,
                      const ConvertOptions& options, const AccuracyOptions& accuracy);

std::string to_text(const ConvertReport& report);

}  // namespace ferry::rknn
