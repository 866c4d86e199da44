#include "backends/ort/plugin/kernel_host.h"

#include <cstring>
#include <exception>

namespace ferry::provider {

cpu::Host::Input KernelHost::input(std::size_t index) {
  const OrtValue* value = nullptr;
  ort_.check(ort_->KernelContext_GetInput(context_, index, &value));
  ONNXTensorElementDataType type{};
  const std::int64_t* shape = nullptr;
  std::size_t rank = 0;
  ort_.check(ort_->GetTensorElementTypeAndShapeDataReference(value, &type, &shape, &rank));
  return {ort_.get(ort_->GetTensorData, value), {shape, rank}};
}

void* KernelHost::output(std::size_t index, std::span<const std::int64_t> shape) {
  OrtValue* value = nullptr;
  void* data = nullptr;
  ort_.check(ort_->KernelContext_GetOutput(context_, index, shape.data(), shape.size(), &value));
  ort_.check(ort_->GetTensorMutableData(value, &data));
  return data;
}

void KernelHost::parallel_for(std::size_t count, void (*work)(void*, std::size_t), void* argument) {
  ort_.check(ort_->KernelContext_ParallelFor(context_, work, count, 0, argument));
}

void KernelHost::parallel_for(std::size_t tasks, const std::function<void(std::size_t)>& work) {
  std::atomic_flag has_failed;
  std::exception_ptr error;
  auto guarded = [&](std::size_t task) {
    try {
      work(task);
    } catch (...) {
      if (!has_failed.test_and_set()) error = std::current_exception();
    }
  };
  parallel_for(
      tasks, [](void* call, std::size_t task) { (*static_cast<decltype(guarded)*>(call))(task); },
      &guarded);
  if (error) std::rethrow_exception(error);
}

void KernelHost::run(const cpu::Schedule& schedule) {
  const ir::Graph& graph = schedule.graph();
  Tensors inputs;
  for (std::size_t i = 0; i < graph.inputs().size(); ++i) {
    const auto [data, shape] = input(i);
    const ir::Value& value = *graph.inputs()[i];
    inputs[value.name()] = Tensor::view(*value.type(), {shape.begin(), shape.end()}, data);
  }
  const Tensors outputs = schedule.run(inputs, *this);
  for (std::size_t i = 0; i < graph.outputs().size(); ++i) {
    const Tensor& result = outputs.at(graph.outputs()[i]->name());
    void* place = output(i, result.shape());
    if (result.size() > 0) std::memcpy(place, result.data(), result.byte_size());
  }
}

}  // namespace ferry::provider
