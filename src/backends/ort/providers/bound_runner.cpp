#include "backends/ort/providers/bound_runner.h"

#include <algorithm>
#include <span>

#include "backends/ort/old_releases.h"
#include "backends/ort/ort_types.h"
#include "backends/ort/ort_values.h"
#include "backends/ort/session.h"
#include "base/error.h"
#include "base/tensor.h"

namespace ferry {

BoundRunner::BoundRunner(const OrtLibrary& ort, std::shared_ptr<OrtSession> session,
                         DeviceMemory memory, std::vector<const char*> outputs)
    : ort_(ort),
      session_(std::move(session)),
      memory_(std::move(memory)),
      outputs_(std::move(outputs)),
      allocator_(nullptr, ort->ReleaseAllocator) {
  OrtAllocator* allocator = nullptr;
  ort.check(ort->CreateAllocator(session_.get(), memory_.place.get(), &allocator));
  allocator_.reset(allocator);
}

Tensor BoundRunner::allocate_like(const Tensor& tensor) const {
  OrtValue* value = nullptr;
  ort_.check(ort_->CreateTensorAsOrtValue(allocator_.get(), tensor.shape().data(),
                                          tensor.shape().size(), to_ort_type(tensor.type()),
                                          &value));
  return adopt(ort_, {value, ort_->ReleaseValue});
}

Tensor BoundRunner::to_device(const Tensor& tensor) const {
  Tensor copy = allocate_like(tensor);
  if (copy.size() > 0) memory_.upload(copy, tensor);
  return copy;
}

Tensor BoundRunner::to_host(const Tensor& tensor) const {
  Tensor copy(tensor.type(), tensor.shape());
  if (copy.size() > 0) memory_.download(copy, tensor);
  return copy;
}

Tensors BoundRunner::run_on_device(const Tensors& inputs) const {
  if (memory_.graphs != DeviceMemory::Graphs::none)
    refuse(
        "a recorded graph reads only its own buffers; switch it off to pass tensors on the device");
  const std::unique_ptr<Buffers> buffers = new_buffers();
  for (const auto& [name, input] : inputs)
    ort_.check(ort_->BindInput(buffers->binding.get(), name.c_str(),
                               wrap(ort_, input, memory_.place.get()).get()));
  run_bound(*buffers, nullptr);
  return outputs_in(*buffers);
}

bool BoundRunner::Buffers::suits(const Tensors& given) const {
  return std::ranges::equal(inputs, given, [](const auto& kept, const auto& input) {
    return kept.first == input.first && kept.second.shape() == input.second.shape();
  });
}

Tensors BoundRunner::run(const Tensors& inputs) {
  if (memory_.graphs == DeviceMemory::Graphs::none) return run_in_spare_buffers(inputs, nullptr);
  const std::scoped_lock turn(turn_);
  return run_graph(inputs);
}

Tensors BoundRunner::run_graph(const Tensors& inputs) {
  constexpr std::size_t most_graphs = 16;
  const auto found =
      std::ranges::find_if(recorded_, [&](auto& each) { return each->suits(inputs); });
  const std::size_t id = found - recorded_.begin();
  if (id > 0 && takes_one_shape()) {
    const auto& [name, first] = *recorded_.front()->inputs.begin();
    refuse(
        "its graph was recorded for inputs of other shapes (\"{}\" was {}), and this provider "
        "keeps only one; give every run those, or switch the graph off",
        name, describe(first.shape()));
  }
  if (id == most_graphs) {
    return run_in_spare_buffers(inputs, run_options(ort_, "gpu_graph_id", "-1").get());
  }
  if (id == recorded_.size()) {
    std::unique_ptr<Buffers> buffers = new_buffers();
    bind_inputs(*buffers, inputs);
    bind_outputs(*buffers);
    recorded_.push_back(std::move(buffers));
  } else {
    bind_inputs(*recorded_[id], inputs);
  }
  const auto options = run_options(ort_, "gpu_graph_id", std::to_string(id));
  ort_.check(ort_->RunWithBinding(session_.get(), options.get(), recorded_[id]->binding.get()));
  return fetch_outputs(*recorded_[id]);
}

Tensors BoundRunner::run_in_spare_buffers(const Tensors& inputs, const OrtRunOptions* options) {
  std::unique_ptr<Buffers> buffers = take_buffers();
  bind_inputs(*buffers, inputs);
  run_bound(*buffers, options);
  Tensors outputs = fetch_outputs(*buffers);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(buffers));
  return outputs;
}

std::unique_ptr<BoundRunner::Buffers> BoundRunner::new_buffers() const {
  OrtIoBinding* binding = nullptr;
  ort_.check(ort_->CreateIoBinding(session_.get(), &binding));
  return std::make_unique<Buffers>(Buffers{{binding, ort_->ReleaseIoBinding}});
}

std::unique_ptr<BoundRunner::Buffers> BoundRunner::take_buffers() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return new_buffers();
  std::unique_ptr<Buffers> buffers = std::move(idle_.back());
  idle_.pop_back();
  return buffers;
}

void BoundRunner::bind_inputs(Buffers& buffers, const Tensors& inputs) const {
  ort_->ClearBoundInputs(buffers.binding.get());
  if (!buffers.suits(inputs)) {
    buffers.inputs.clear();
    buffers.has_outputs = false;
    for (const auto& [name, input] : inputs) buffers.inputs[name] = allocate_like(input);
  }
  // They are bound every time, since that is when ORT copies one that a node on the CPU reads.
  for (auto& [name, kept] : buffers.inputs) {
    if (kept.size() > 0) memory_.upload(kept, inputs.at(name));
    ort_.check(ort_->BindInput(buffers.binding.get(), name.c_str(),
                               wrap(ort_, kept, memory_.place.get()).get()));
  }
}

void BoundRunner::bind_outputs(const Buffers& buffers) const {
  ort_->ClearBoundOutputs(buffers.binding.get());
  for (const char* name : outputs_) {
    ort_.check(ort_->BindOutputToDevice(buffers.binding.get(), name, memory_.place.get()));
  }
}

void BoundRunner::run_bound(Buffers& buffers, const OrtRunOptions* options) const {
  OrtIoBinding* binding = buffers.binding.get();
  if (ort_has(ort_, OrtFeature::checks_bound_outputs) && buffers.has_outputs &&
      !buffers.outputs_vary) {
    try {
      return ort_.check(ort_->RunWithBinding(session_.get(), options, binding));
    } catch (const Error&) {
      // If the cause was not a changed output shape, the retry below throws it again.
      buffers.outputs_vary = true;
    }
  }
  bind_outputs(buffers);
  ort_.check(ort_->RunWithBinding(session_.get(), options, binding));
  buffers.has_outputs = true;
}

Tensors BoundRunner::fetch_outputs(const Buffers& buffers) const {
  Tensors outputs = outputs_in(buffers);
  for (auto& [name, output] : outputs) output = to_host(output);
  return outputs;
}

Tensors BoundRunner::outputs_in(const Buffers& buffers) const {
  OrtAllocator* host = nullptr;
  ort_.check(ort_->GetAllocatorWithDefaultOptions(&host));
  OrtValue** list = nullptr;
  std::size_t count = 0;
  ort_.check(ort_->GetBoundOutputValues(buffers.binding.get(), host, &list, &count));
  std::vector<OrtPointer<OrtValue>> values;
  for (OrtValue* value : std::span(list, count)) values.emplace_back(value, ort_->ReleaseValue);
  ort_.check(ort_->AllocatorFree(host, static_cast<void*>(list)));

  Tensors outputs;
  for (std::size_t i = 0; i < count; ++i)
    outputs[outputs_.at(i)] = adopt(ort_, std::move(values[i]));
  return outputs;
}

}  // namespace ferry
