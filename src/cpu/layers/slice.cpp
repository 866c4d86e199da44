#include "cpu/layers/copy.h"
#include "cpu/layers/lowering.h"

namespace ferry::cpu {
namespace {

/// A range of channels. Its ends are as ONNX states them: from the back if negative, and clamped.
class Slice : public Layer {
 public:
  explicit Slice(Range stated) : stated_(stated) {}

  Abilities abilities() const override { return {.selects = true}; }

  Dims output_dims(std::span<const Dims> inputs) const override {
    Dims result = inputs[0];
    result.c = range_in(result).size();
    return result;
  }

  Job schedule(const Operands& operands, const Machine& /*machine*/, int threads) const override {
    return operands.visit([&]<typename T>(const auto& inputs, const ViewOf<T>& output) {
      return copy_channels<T>({{channels_of(inputs[0], range_in(inputs[0].dims)), output}},
                              output.dims, threads);
    });
  }

 private:
  Range range_in(const Dims& input) const {
    const auto resolve = [&](Index end) {
      return std::clamp<Index>(end < 0 ? end + input.c : end, 0, input.c);
    };
    const Index begin = resolve(stated_.begin);
    return {begin, std::max(begin, resolve(stated_.end))};
  }

  Range stated_;
};

}  // namespace

std::optional<Lowered> lower_slice(const Node& node, const Lowering& lowering) {
  const auto number = [&](std::size_t index) {
    const std::span<const std::int64_t> values = lowering.integers(node.input(index));
    return values.size() == 1 ? std::optional(values[0]) : std::nullopt;
  };
  const std::optional<int> rank = lowering.rank(node.input(0));
  const auto begin = number(1);
  const auto end = number(2);
  if (!rank || !begin || !end || (number(3) != 1 && number(3) != 1 - *rank) ||
      (node.input(4) != no_value && number(4) != 1)) {
    return std::nullopt;
  }
  return Lowered{std::make_unique<Slice>(Range{*begin, *end}), {node.input(0)}, *rank, *rank};
}

}  // namespace ferry::cpu
