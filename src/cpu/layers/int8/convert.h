// QuantizeLinear and DequantizeLinear as layers. plan/fuse_int8.cpp removes most of them.
#pragma once

#include "cpu/kernels/int8/table.h"
#include "cpu/layers/layer.h"

namespace ferry::cpu {

class Conversion : public Layer {
 public:
  explicit Conversion(const Quantization& quantization) : quantization_(quantization) {}

  Traits traits() const override { return {.is_pointwise = true, .maps_elements = true}; }

 protected:
  const Quantization& quantization() const { return quantization_; }

 private:
  Quantization quantization_;
};

/// The planner may fuse Operands::factors into it, and a gate as a second input.
class Quantize : public Conversion {
 public:
  using Conversion::Conversion;

  std::optional<Quantization> quantizes() const override { return quantization(); }
  float map_element(float real, float last) const override;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;
};

class Dequantize : public Conversion {
 public:
  using Conversion::Conversion;

  std::optional<Quantization> dequantizes() const override { return quantization(); }
  float map_element(float byte, float last) const override;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;
};

/// An elementwise function of one int8 tensor, as a lookup table.
class Lookup : public Layer {
 public:
  explicit Lookup(const Int8Table& table) : table_(table) {}

  Traits traits() const override { return {.supports_in_place = true}; }
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  Int8Table table_;
};

}  // namespace ferry::cpu
