// The layers at the edges of a stretch of bytes. plan/fuse_bytes.cpp removes most of them.
#pragma once

#include <array>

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
  using Table = std::array<std::uint8_t, 256>;

  explicit Lookup(const Table& table) : table_(table) {}

  Abilities abilities() const override { return {.in_place = true}; }
  Job schedule(const Operands& operands, const Machine& machine, int threads) const override;

 private:
  Table table_;
};

}  // namespace ferry::cpu
