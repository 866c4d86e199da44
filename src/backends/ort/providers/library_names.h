// The names of vendors' libraries, which carry a major version: libcudart.so.13, cudart64_13.dll.
#pragma once

#include <string>
#include <string_view>

namespace ferry {

/// "cudart" of either, and "cudnn" of "libcudnn_ops.so.9".
std::string stem_of(std::string_view soname);

/// 13 of either, and 0 if there is no number.
int major_of(std::string_view soname);

/// The name of one of NVIDIA's libraries on this system. "cuda" is the driver's, and "nvml" its
/// management library.
std::string nvidia_library(std::string_view stem, int major = 0);

}  // namespace ferry
