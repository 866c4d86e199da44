// The tensors that must stay float, since no one scale and zero point suits them.
#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "passes/quantize/calibration.h"

namespace ferry::passes::quantization {

using ValueSet = std::unordered_set<const Value*>;

/// The values whose ranges `find_mixed` compares: wholes that are joined or cut, and their parts.
std::vector<const Value*> wholes_and_parts(const Module& module);

struct Mixed {
  ValueSet values;
  std::vector<std::string> names;  ///< Of those where the mixing shows; the rest are copies.
};

/// Tensors with a part so much smaller than the whole that one grid would lose it, as with boxes
/// and scores. Those that hold infinities count too.
Mixed find_mixed(const Module& module, const Calibration& calibration);

/// The model's outputs, and the values whose elements reach them unchanged.
ValueSet find_exposed(const Module& module);

}  // namespace ferry::passes::quantization
