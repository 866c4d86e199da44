#pragma once

#include <optional>

#include "passes/simplify/rule.h"

namespace ferry::passes {

/// A Transpose's order of axes. Empty if it is not a permutation, or is implied by an unknown rank.
std::optional<Ints> permutation_of(const Node& transpose);

}  // namespace ferry::passes
