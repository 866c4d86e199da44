// Loops that keep one part of a core as busy as it can be.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "os/isa.h"

namespace ferry {

struct ArithmeticLoop {
  void (*run)(std::size_t steps) = nullptr;
  double operations_per_step = 0;
};

struct PeakLoops {
  static constexpr std::size_t block = 4096;

  /// "f32", "int8" (with exact sums), and "bf16" if the CPU has it.
  std::map<std::string, ArithmeticLoop> arithmetic;
  /// `size` is in whole blocks.
  void (*read)(const std::uint8_t* bytes, std::size_t size) = nullptr;
};

PeakLoops peak_loops(Isa isa);

}  // namespace ferry
