// What NVIDIA's libraries say about themselves and the GPUs. Each call loads the library.
#pragma once

#include <compare>
#include <cstddef>
#include <string>
#include <vector>

#include "backends/ort/providers/libraries.h"
#include "os/shared_library.h"

namespace ferry {

struct Version {
  int major = 0;
  int minor = 0;
  int patch = 0;

  static Version parse(const std::string& text);  ///< Of "12.4" or "1.20.1+cpu"; else zeros.

  explicit operator bool() const { return major > 0; }
  auto operator<=>(const Version&) const = default;
};

/// "12.4", or "9.1.1" if there is a patch.
std::string to_string(const Version& version);

struct Gpu {
  std::string name;
  Version capability;
  std::size_t memory_bytes = 0;
};

struct NvidiaDriver {
  /// Some of its error numbers.
  enum { stub = 34, no_device = 100, kernel_mismatch = 803 };

  Version cuda;  ///< The newest that it serves.
  std::vector<Gpu> gpus;
  int error = 0;

  /// Why there are no GPUs.
  std::string obstacle() const;
};

NvidiaDriver ask_driver(const NeededLibrary& libcuda);

/// Of libcudart, libcudnn or libnvinfer. Zeros for any other, or if it does not say.
Version ask_version(const NeededLibrary& library);

/// CUDA writes 12.4 as 12040.
Version cuda_version(int number);

/// Whether the kernel offers this process an NVIDIA GPU. It loads nothing.
bool has_nvidia_device();

/// One of a library's C functions, or null.
template <typename Function>
Function* function_in(const NeededLibrary& library, const char* name) {
  return reinterpret_cast<Function*>(load_symbol(library.path, name));
}

/// Calls one that returns an error number. One that is absent fails.
template <typename... Arguments>
int call(const NeededLibrary& library, const char* name, Arguments... arguments) {
  constexpr int not_supported = 801;
  auto* function = function_in<int(Arguments...)>(library, name);
  return function == nullptr ? not_supported : function(arguments...);
}

}  // namespace ferry
