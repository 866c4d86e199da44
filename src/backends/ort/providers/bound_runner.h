#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/ort/ort.h"
#include "backends/ort/providers/device_memory.h"
#include "ferry/tensor.h"

namespace ferry {

/// Runs a session on inputs and outputs that stay in a device's memory, at the same addresses for
/// as long as the shapes stay the same. Each run that is in progress has buffers of its own.
/// With recorded graphs runs take turns, and the buffers of each graph are kept for good.
class BoundRunner {
 public:
  BoundRunner(const OrtLibrary& ort, std::shared_ptr<OrtSession> session, DeviceMemory memory,
              std::vector<const char*> outputs);

  Tensors run(const Tensors& inputs);

  /// The tensors on the device that these give must not outlive this object.
  Tensor to_device(const Tensor& tensor) const;
  Tensor to_host(const Tensor& tensor) const;
  Tensors run_on_device(const Tensors& inputs) const;

  const std::string& memory() const { return memory_.name; }
  bool takes_one_shape() const { return memory_.graphs == DeviceMemory::Graphs::only_one; }

 private:
  struct Buffers {
    OrtPointer<OrtIoBinding> binding;
    std::map<std::string, Tensor> inputs;  ///< Their elements are on the device.
    bool has_outputs = false;              ///< From a run on inputs of these shapes.
    bool outputs_vary = false;             ///< Their shapes depend on the inputs' values.

    bool suits(const Tensors& given) const;
  };

  Tensors run_graph(const Tensors& inputs);
  Tensors run_in_spare_buffers(const Tensors& inputs, const OrtRunOptions* options);
  std::unique_ptr<Buffers> new_buffers() const;
  std::unique_ptr<Buffers> take_buffers();
  void bind_inputs(Buffers& buffers, const Tensors& inputs) const;
  void bind_outputs(const Buffers& buffers) const;
  void run_bound(Buffers& buffers, const OrtRunOptions* options) const;
  Tensor allocate_like(const Tensor& tensor) const;
  Tensors outputs_in(const Buffers& buffers) const;
  Tensors fetch_outputs(const Buffers& buffers) const;

  const OrtLibrary& ort_;
  std::shared_ptr<OrtSession> session_;
  DeviceMemory memory_;
  std::vector<const char*> outputs_;
  OrtPointer<OrtAllocator> allocator_;
  std::mutex turn_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Buffers>> idle_;
  std::vector<std::unique_ptr<Buffers>> recorded_;  // By their graph's id.
};

}  // namespace ferry
