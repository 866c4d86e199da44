// Reshape, Flatten, Squeeze, Unsqueeze and Transpose, as views.
#include <numeric>

#include "base/tensor.h"
#include "cpu/layers/indices.h"
#include "cpu/layers/lowering.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

/// Works out what a Reshape's 0 and -1 stand for.
Integers resolve(const Integers& stated, const Integers& input, bool zero_copies) {
  // Empty axes are left out of the products, so that -1 still resolves for an empty batch.
  const auto product = [](const Integers& shape) {
    double result = 1;
    for (const Index size : shape) result *= std::max<Index>(size, 1);
    return result;
  };
  Integers shape = stated;
  for (std::size_t axis = 0; zero_copies && axis < std::min(shape.size(), input.size()); ++axis) {
    if (shape[axis] == 0) shape[axis] = input[axis];
  }
  const bool empty = std::ranges::count(input, 0) > 0;
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    const bool has_zero = std::ranges::count(shape, 0) > 0;
    *free = empty && !has_zero ? 0 : static_cast<Index>(product(input) / product(shape));
  }
  const Index least = std::ranges::min(shape);
  if (least < 0 || (least == 0) != empty || (!empty && product(shape) != product(input))) {
    throw Error("an input of " + describe(input) + " does not fit the shape " + describe(stated) +
                "; the model needs the size that it was made for");
  }
  return shape;
}

/// `reshape(tracer, input's shape)` gives the result's.
OrDeclined<Lowered> lower_as_reshape(const Node& node, const Lowering& lowering,
                                     std::vector<Value*> inputs, Index rank, const auto& reshape) {
  if (rank < 1 || rank > most_axes) {
    return Declined{"its result has a rank of " + std::to_string(rank)};
  }
  const Trace trace = [input = inputs[0], reshape](Tracer& tracer) {
    const Integers shape = reshape(tracer, tracer.shape(input));
    Placed tensor = tracer.find(input);
    if (!tensor.arrangement.reshaped(shape)) tensor = tracer.copy_densely(tensor);
    return Placed{tensor.buffer, *tensor.arrangement.reshaped(shape)};
  };
  return Lowered{.inputs = std::move(inputs),
                 .output_rank = static_cast<int>(rank),
                 .layout = lowering.wanted_layout(node).value_or(lowering.layout(node.input(0))),
                 .trace = trace};
}

OrDeclined<Lowered> lower_reshape(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.any_rank(node.input(0));
  if (!rank || node.get_int("input_rank", *rank) != *rank) {
    return lowering.unsuitable(node.input(0));
  }
  const bool zero_copies = node.get_int("allowzero", 0) == 0;
  const std::optional<IntegersInput> shape = lowering.integers_input(node, 1, "shape");
  if (!shape) return Declined{"the length of its shape is not known"};
  return lower_as_reshape(node, lowering, shape->after(node.input(0)), shape->length,
                          [=](const Tracer& tracer, const Integers& input) {
                            return resolve(shape->read(tracer), input, zero_copies);
                          });
}

OrDeclined<Lowered> lower_flatten(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.any_rank(node.input(0));
  const auto axis = node.get_int("axis", 1);
  if (!rank) return lowering.unsuitable(node.input(0));
  if (axis < -*rank || axis > *rank) return Declined{"its axis is out of range"};
  return lower_as_reshape(node, lowering, {node.input(0)}, 2, [=](Tracer&, const Integers& input) {
    const auto cut = (axis < 0 ? input.end() : input.begin()) + axis;
    return Integers{std::reduce(input.begin(), cut, Index{1}, std::multiplies()),
                    std::reduce(cut, input.end(), Index{1}, std::multiplies())};
  });
}

OrDeclined<Lowered> lower_squeeze(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.any_rank(node.input(0));
  const Integers stated = lowering.constant_integers(node, 1, "axes");
  if (!rank) return lowering.unsuitable(node.input(0));
  if (stated.empty()) return Declined{"it has no constant axes"};
  const bool adds = node.op() == "Unsqueeze";
  const Index result_rank = *rank + (adds ? 1 : -1) * std::ssize(stated);
  std::optional<Integers> axes = resolve_axes(stated, std::max<Index>(*rank, result_rank));
  if (!axes) return Declined{"an axis is out of range, or comes twice"};
  std::ranges::sort(*axes);
  if (!adds) std::ranges::reverse(*axes);
  return lower_as_reshape(
      node, lowering, {node.input(0)}, result_rank, [=](Tracer&, Integers shape) {
        for (const Index axis : *axes) {
          if (adds) {
            shape.insert(shape.begin() + axis, 1);
          } else if (shape[axis] == 1) {
            shape.erase(shape.begin() + axis);
          } else {
            throw Error("axis " + std::to_string(axis) + " has a size of " +
                        std::to_string(shape[axis]) + "; only a size of 1 can be squeezed");
          }
        }
        return shape;
      });
}

OrDeclined<Lowered> lower_transpose(const Node& node, const Lowering& lowering) {
  Value* input = node.input(0);
  const std::optional<int> rank = lowering.any_rank(input);
  if (!rank) return lowering.unsuitable(input);
  Integers reversed(*rank);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Integers permutation = node.get_ints("perm", reversed);
  if (!std::ranges::is_permutation(permutation, reversed)) {
    return Declined{"its perm does not suit its input's rank"};
  }

  const Index channels = lowering.layout(input) == Layout::channels_first ? 1 : *rank - 1;
  const Layout free =
      *rank > 1 && permutation[1] == channels ? Layout::channels_first : Layout::channels_last;
  return Lowered{.inputs = {input},
                 .output_rank = *rank,
                 .layout = lowering.wanted_layout(node).value_or(free),
                 .trace = [=](Tracer& tracer) {
                   const Placed tensor = tracer.find(input);
                   return Placed{tensor.buffer, tensor.arrangement.transposed(permutation)};
                 }};
}

}  // namespace

Operators reshape_operators() {
  return {
      {"Flatten", lower_flatten, Need::any, AtRegionEnd::give_back},
      {"Reshape", lower_reshape, Need::any, AtRegionEnd::give_back},
      {"Squeeze", lower_squeeze, Need::any, AtRegionEnd::give_back},
      {"Transpose", lower_transpose, Need::any},
      {"Unsqueeze", lower_squeeze, Need::any, AtRegionEnd::give_back},
  };
}

}  // namespace ferry::cpu
