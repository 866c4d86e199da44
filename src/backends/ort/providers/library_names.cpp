#include "backends/ort/providers/library_names.h"

#include <fmt/format.h>

#include <charconv>

#include "os/platform.h"

namespace ferry {

std::string stem_of(std::string_view soname) {
  if (soname.starts_with("lib")) soname.remove_prefix(3);
  soname = soname.substr(0, soname.find_first_of("._"));
  if (soname.ends_with("64")) soname.remove_suffix(2);
  return std::string(soname);
}

int major_of(std::string_view soname) {
  const bool is_dll = soname.ends_with(".dll");
  if (is_dll && soname.ends_with("_0.dll")) soname.remove_suffix(6);  // nvrtc64_120_0.dll
  const std::size_t mark = is_dll ? soname.rfind('_') : soname.find(".so.");
  if (mark == std::string_view::npos) return soname == "nvinfer.dll" ? 8 : 0;
  int major = 0;
  std::from_chars(soname.data() + mark + (is_dll ? 1 : 4), soname.data() + soname.size(), major);
  return is_dll && major >= 100 ? major / 10 : major;  // cudart64_110.dll
}

std::string nvidia_library(std::string_view stem, int major) {
  if (stem == "cuda") return is_windows() ? "nvcuda.dll" : "libcuda.so.1";
  if (stem == "nvml") return is_windows() ? "nvml.dll" : "libnvidia-ml.so.1";
  const bool has_minor = stem == "cudart" && major == 11;
  if (!is_windows()) return fmt::format("lib{}.so.{}{}", stem, major, has_minor ? ".0" : "");
  if (stem == "nvinfer") return major < 10 ? "nvinfer.dll" : fmt::format("nvinfer_{}.dll", major);
  if (stem == "nvrtc") return fmt::format("nvrtc64_{}{}_0.dll", major, major == 11 ? 2 : 0);
  return fmt::format("{}64_{}{}.dll", stem, major, has_minor ? "0" : "");
}

}  // namespace ferry
