#include "cpu/layers/concat.h"

#include "cpu/layers/copy.h"
#include "cpu/layers/lowering.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

OrDeclined<Lowered> lower_concat(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.operand_rank(node.input(0));
  const auto same_rank = [&](const Value* input) { return lowering.operand_rank(input) == rank; };
  if (!rank || *rank < 2 || *rank > 4) return lowering.unsuitable(node.input(0));
  if (const auto other = std::ranges::find_if_not(node.inputs(), same_rank);
      other != node.inputs().end()) {
    return lowering.unsuitable(*other);
  }
  const auto axis = node.get_int("axis", 1);
  const bool is_last = axis == -1 || axis == *rank - 1;
  if (!is_last && axis != 1 && axis != 1 - *rank) {
    return Declined{"it joins along axis " + std::to_string(axis) + ", not the second or the last"};
  }
  return Lowered{std::make_shared<Concat>(), node.inputs(), *rank, *rank,
                 is_last ? Layout::channels_last : Layout::channels_first};
}

}  // namespace

Dims Concat::output_dims(std::span<const Dims> inputs) const {
  Dims result = inputs[0];
  for (const Dims& input : inputs.subspan(1)) {
    if (input.n != result.n || input.h != result.h || input.w != result.w) {
      const auto size = [](const Dims& dims) {
        return std::to_string(dims.n) + " of " + std::to_string(dims.h) + "x" +
               std::to_string(dims.w);
      };
      throw Error("the inputs must be of one size, but are " + size(result) + " and " +
                  size(input) + "; the model may need a height and width that halve evenly");
    }
    result.c += input.c;
  }
  return result;
}

Job Concat::schedule(const Operands& operands, const Machine& /*machine*/, int threads) const {
  return operands.visit([&]<typename T>(const auto& inputs, const ViewOf<T>& output) {
    std::vector<ChannelCopy<T>> copies;
    Index first = 0;
    for (const ViewOf<T>& input : inputs) {
      const ViewOf<T> place = channels_of(output, {first, first + input.dims.c});
      if (input.data != place.data) copies.push_back({input, place});
      first += input.dims.c;
    }
    return copy_channels(copies, output.dims, threads);
  });
}

Operators concat_operators() { return {{"Concat", lower_concat, Need::any}}; }

}  // namespace ferry::cpu
