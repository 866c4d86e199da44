#include "runtime/providers/bound_runner.h"

#include <algorithm>
#include <span>

#include "ferry/error.h"
#include "runtime/ort_types.h"
#include "runtime/ort_values.h"

namespace ferry {

BoundRunner::BoundRunner(const OrtLibrary& ort, OrtSession* session, DeviceMemory memory,
                         std::vector<const char*> outputs)
    : ort_(ort),
      session_(session),
      memory_(std::move(memory)),
      outputs_(std::move(outputs)),
      place_(nullptr, ort->ReleaseMemoryInfo),
      allocator_(nullptr, ort->ReleaseAllocator) {
  OrtMemoryInfo* place = nullptr;
  ort.check(ort->CreateMemoryInfo(memory_.name, OrtArenaAllocator, memory_.device,
                                  OrtMemTypeDefault, &place));
  place_.reset(place);
  OrtAllocator* allocator = nullptr;
  ort.check(ort->CreateAllocator(session, place, &allocator));
  allocator_.reset(allocator);
}

Tensors BoundRunner::run(const Tensors& inputs) {
  std::unique_lock turn(turn_, std::defer_lock);
  if (memory_.is_for_one_run) turn.lock();
  std::unique_ptr<Buffers> buffers = take_buffers();
  bind_inputs(*buffers, inputs);
  run_bound(*buffers);
  Tensors outputs = fetch_outputs(*buffers);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(buffers));
  return outputs;
}

std::unique_ptr<BoundRunner::Buffers> BoundRunner::take_buffers() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    OrtIoBinding* binding = nullptr;
    ort_.check(ort_->CreateIoBinding(session_, &binding));
    return std::make_unique<Buffers>(Buffers{{binding, ort_->ReleaseIoBinding}});
  }
  std::unique_ptr<Buffers> buffers = std::move(idle_.back());
  idle_.pop_back();
  return buffers;
}

void BoundRunner::bind_inputs(Buffers& buffers, const Tensors& inputs) const {
  ort_->ClearBoundInputs(buffers.binding.get());
  const auto is_alike = [](const auto& kept, const auto& given) {
    return kept.first == given.first && kept.second.shape() == given.second.shape();
  };
  if (!std::ranges::equal(buffers.inputs, inputs, is_alike)) {
    buffers.inputs.clear();
    buffers.has_outputs = false;
    for (const auto& [name, input] : inputs) {
      OrtValue* value = nullptr;
      ort_.check(ort_->CreateTensorAsOrtValue(allocator_.get(), input.shape().data(),
                                              input.shape().size(), to_ort_type(input.type()),
                                              &value));
      buffers.inputs[name] = adopt(ort_, {value, ort_->ReleaseValue});
    }
  }
  // They are bound every time, since that is when ORT copies one that a node on the CPU reads.
  for (auto& [name, kept] : buffers.inputs) {
    if (kept.size() > 0) memory_.copy(kept.data(), inputs.at(name).data(), kept.byte_size());
    ort_.check(
        ort_->BindInput(buffers.binding.get(), name.c_str(), wrap(ort_, kept, place_.get()).get()));
  }
}

void BoundRunner::run_bound(Buffers& buffers) const {
  OrtIoBinding* binding = buffers.binding.get();
  if (buffers.has_outputs && !buffers.outputs_vary) {
    try {
      return ort_.check(ort_->RunWithBinding(session_, nullptr, binding));
    } catch (const Error&) {
      // If it was anything but an output that no longer fits, it comes again below.
      buffers.outputs_vary = true;
    }
  }
  ort_->ClearBoundOutputs(binding);
  for (const char* name : outputs_)
    ort_.check(ort_->BindOutputToDevice(binding, name, place_.get()));
  ort_.check(ort_->RunWithBinding(session_, nullptr, binding));
  buffers.has_outputs = true;
}

Tensors BoundRunner::fetch_outputs(const Buffers& buffers) const {
  OrtAllocator* host = nullptr;
  ort_.check(ort_->GetAllocatorWithDefaultOptions(&host));
  OrtValue** list = nullptr;
  std::size_t count = 0;
  ort_.check(ort_->GetBoundOutputValues(buffers.binding.get(), host, &list, &count));
  std::vector<OrtPointer<OrtValue>> values;
  for (OrtValue* value : std::span(list, count)) values.emplace_back(value, ort_->ReleaseValue);
  ort_.check(ort_->AllocatorFree(host, static_cast<void*>(list)));

  Tensors outputs;
  for (std::size_t i = 0; i < count; ++i) {
    const Tensor kept = adopt(ort_, std::move(values[i]));
    Tensor& output = outputs[outputs_.at(i)] = Tensor(kept.type(), kept.shape());
    if (kept.size() > 0) memory_.copy(output.data(), kept.data(), kept.byte_size());
  }
  return outputs;
}

}  // namespace ferry
