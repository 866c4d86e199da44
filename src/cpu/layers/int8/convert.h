// The layers at the edges of a stretch of bytes. plan/fuse_bytes.cpp removes most of them.
#pragma once

#include "cpu/kernels/int8/table.h"
#include "cpu/layers/layer.h"

namespace ferry::cpu {

class Conversion : public Layer {
 public:
  explicit Conversion(const Quantization& quantization) : quantization_(quantization) {}

  const Quantization& quantization() const { return quantization_; }
  Abilities abilities() const override { return {.pointwise = true}; }

 private:
  Quantization quantization_;
};

class Quantize : public Conversion {
 public:
  using Conversion::Conversion;

  std::uint8_t operator()(float real) const;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;
};

class Dequantize : public Conversion {
 public:
  using Conversion::Conversion;

  float operator()(std::uint8_t byte) const;
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;
};

/// Any function of one byte.
class Lookup : public Layer {
 public:
  explicit Lookup(const ByteTable& table) : table_(table) {}

  Abilities abilities() const override { return {.in_place = true}; }
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  ByteTable table_;
};

}  // namespace ferry::cpu
