#pragma once

#include <string>

namespace ferry::ncnn {

/// What can be converted, as the Markdown table of docs/ncnn.md.
std::string operator_table();

}  // namespace ferry::ncnn
