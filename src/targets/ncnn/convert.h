#pragma once

#include <filesystem>

#include "ferry/convert.h"

namespace ferry::ncnn {

struct Destination {
  std::filesystem::path param, bin;
  std::filesystem::path header;  ///< Empty for none.
};

/// ferry::convert, to files of any names.
ConvertReport convert(const std::filesystem::path& input, const Destination& destination,
                      const ConvertOptions& options);

}  // namespace ferry::ncnn
