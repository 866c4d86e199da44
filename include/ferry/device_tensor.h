#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "ferry/tensor.h"

namespace ferry {

/// A tensor in the memory of a model's device. Copies of it share its elements.
class DeviceTensor {
 public:
  DeviceTensor() = default;

  /// Wraps elements that are there already. `memory` is "cuda:N" for a device pointer, "webgpu" for
  /// a WGPUBuffer, or "cpu". The work that writes them must be finished.
  DeviceTensor(std::string memory, ElementType type, Shape shape, const void* address,
               std::shared_ptr<const void> owner = nullptr)
      : memory_(std::move(memory)),
        view_(Tensor::view(type, std::move(shape), address, std::move(owner))) {}

  const std::string& memory() const noexcept { return memory_; }
  ElementType type() const noexcept { return view_.type(); }
  const Shape& shape() const noexcept { return view_.shape(); }
  const void* address() const noexcept { return view_.data(); }

 private:
  std::string memory_;
  Tensor view_;
};

using DeviceTensors = std::map<std::string, DeviceTensor>;

}  // namespace ferry
