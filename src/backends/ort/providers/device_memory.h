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
  /// A recorded CUDA graph is replayed on the addresses and the shapes that it was recorded with.
  enum class Graphs { none, only_one, one_for_each_shape } graphs = Graphs::none;
};

}  // namespace ferry
