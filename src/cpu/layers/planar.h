// Layout conversion between the caller's dense tensors and the engine's padded NHWC.
#pragma once

#include "cpu/layers/layer.h"
#include "cpu/layers/strided_view.h"

namespace ferry::cpu {

/// Brings one of a region's inputs in, prepadded if a window is given (see Layer::prepadding()).
class Load : public Layer {
 public:
  /// A constant, or else one of the host's inputs.
  struct Source {
    const void* constant = nullptr;
    std::size_t input = 0;
  };

  /// With `is_signed`, the source holds int8.
  Load(const Source& source, bool is_signed, const Dims& dims, Layout layout,
       const std::optional<Window>& prepadding)
      : source_(source),
        is_signed_(is_signed),
        dims_(dims),
        layout_(layout),
        prepadding_(prepadding) {}

  Traits traits() const override { return {.reads_host = true}; }
  Dims output_dims(std::span<const Dims> inputs) const override;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  template <typename T>
  Job schedule_for(const HostTensors* host, const ViewOf<T>& output, Isa isa, int threads) const;

  Source source_;
  bool is_signed_;
  Dims dims_;
  Layout layout_;
  std::optional<Window> prepadding_;
};

/// Writes one of a region's outputs.
class Store : public Layer {
 public:
  /// `target` is the number of the host's output. With `is_signed`, that holds int8.
  Store(std::size_t target, bool is_signed, Layout layout)
      : target_(target), is_signed_(is_signed), layout_(layout) {}

  Traits traits() const override { return {.writes_host = true}; }
  Dims output_dims(std::span<const Dims> /*inputs*/) const override { return {.n = 0}; }
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  std::size_t target_;
  bool is_signed_;
  Layout layout_;
};

}  // namespace ferry::cpu
