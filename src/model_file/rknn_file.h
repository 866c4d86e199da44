// A .rknn file says little of itself, so NAME.rknn.json lies beside it. See docs/rknn.md.
#pragma once

#include <filesystem>
#include <string>

#include "model_file/header.h"

namespace ferry {

/// The key in a .rknn model's header for the chip that it was compiled for.
constexpr const char* soc_key = "ferry.soc";

bool is_rknn(Bytes bytes);

std::filesystem::path description_path(const std::filesystem::path& rknn);

/// The text of that file. The header has `soc_key`, and fixed shapes.
std::string describe_rknn(const ModelHeader& header, Bytes rknn);

/// Refuses a description that is absent, damaged, or another file's.
ModelHeader read_rknn_header(const std::filesystem::path& path, Bytes rknn,
                             const std::string& name);

}  // namespace ferry
