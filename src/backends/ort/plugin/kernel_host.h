#pragma once

#include "backends/ort/plugin/ort.h"
#include "cpu/engine.h"
#include "cpu/schedule/schedule.h"

namespace ferry::provider {

/// Lends the engine the tensors and the thread pool of one call.
class KernelHost final : public cpu::Host, public Threads {
 public:
  KernelHost(Ort ort, OrtKernelContext* context, int threads)
      : ort_(ort), context_(context), threads_(threads) {}

  Input input(std::size_t index) override;
  void* output(std::size_t index, std::span<const std::int64_t> shape) override;
  void parallel_for(std::size_t count, void (*work)(void*, std::size_t), void* argument) override;

  int count() const override { return threads_; }
  void parallel_for(std::size_t tasks, const std::function<void(std::size_t)>& work) override;

  /// Its graph has the inputs and outputs of the call, in their order.
  void run(const cpu::Schedule& schedule);

 private:
  Ort ort_;
  OrtKernelContext* context_;
  int threads_;
};

}  // namespace ferry::provider
