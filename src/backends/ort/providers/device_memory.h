#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ferry/tensor.h"

struct OrtMemoryInfo;

namespace ferry {

/// A device's own memory.
struct DeviceMemory {
  std::string name;  ///< As a DeviceTensor gives it.
  int device = 0;
  std::shared_ptr<const OrtMemoryInfo> place;
  /// Each copy is complete on return.
  std::function<void(Tensor& to, const Tensor& from)> upload, download;
  /// A recorded graph is replayed on the addresses and the shapes that it was recorded with.
  enum class Graphs { none, only_one, one_for_each_shape } graphs = Graphs::none;
};

}  // namespace ferry
