// How a model moves its tensors between [batch, length, heads * size] and a form for each head.
//
// Exporters spell those moves in many ways. So no spelling is matched: the order of the elements
// is followed through whatever Reshapes and Transposes there are.
#pragma once

#include <optional>

#include "passes/fuse/context.h"

namespace ferry::passes::fusion {

/// A tensor of attention, with the sizes of its packed form.
struct Heads {
  Size batch, length, count, size;
  bool is_transposed = false;  ///< In the product it is [batch, count, size, length], as keys are.
};

/// A value from which the packed form is quickly made, or which is quickly made from it.
struct Packing {
  Value* value = nullptr;
  Ints permutation;        ///< Takes the value to the packed order.
  std::int64_t parts = 1;  ///< It holds this many packed tensors side by side.
  std::int64_t part = 0;
  double scale = 1;  ///< What the model multiplies by on the way from the value.
};

/// Looks back from an operand of one of the products. Only with `takes_scale` does it pass a Mul.
std::optional<Packing> find_source(Value& operand, const Heads& heads, bool takes_scale,
                                   const ObservedShapes& shapes);
/// Looks ahead from the result of the last product.
std::optional<Packing> find_destination(Value& result, const Heads& heads,
                                        const ObservedShapes& shapes);

/// The packed forms of the sources. `widths` are the sizes of their last axes.
std::vector<Value*> pack(const std::vector<Packing>& sources, const Ints& widths, Node& before,
                         Rewriter& rewriter);
/// The destination's form of a packed result.
Value* unpack(Value& packed, const Packing& destination, const Heads& heads, Node& before,
              Rewriter& rewriter);

}  // namespace ferry::passes::fusion
