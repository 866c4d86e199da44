// x/2 * (1 + erf(x / sqrt(2))), or x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))
//
// The argument of erf or tanh is read as a polynomial in x, and the factors around it are
// multiplied out, so that their order and grouping do not matter.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace ferry::ir {

struct Gelu {
  Value* input = nullptr;
  bool is_tanh = false;
  double gain = 1;  ///< The value is this many times the GELU: 2 if the halving is yet to come.
};

std::optional<Gelu> match_gelu(const Value& result);

}  // namespace ferry::ir
