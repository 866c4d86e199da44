#pragma once

#include <cstddef>
#include <functional>

namespace ferry {

/// A device's own memory.
struct DeviceMemory {
  const char* name;  ///< ONNX Runtime's for it.
  int device = 0;
  /// To it or from it. The copy is complete on return.
  std::function<void(void* to, const void* from, std::size_t bytes)> copy;
  bool is_for_one_run = false;  ///< A recorded CUDA graph knows one set of addresses.
};

}  // namespace ferry
