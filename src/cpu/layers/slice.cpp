#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

/// A range of channels. Its ends are as ONNX states them: from the back if negative, and clamped.
class Slice : public Layer {
 public:
  explicit Slice(Range stated) : stated_(stated) {}

  Dims output_dims(std::span<const Dims> inputs) const override {
    Dims result = inputs[0];
    result.c = channels_of(result).size();
    return result;
  }

  Job schedule(const Operands& operands, const Machine& /*machine*/, int threads) const override {
    const View input = operands.inputs[0];
    const View output = operands.output;
    const Index first = channels_of(input.dims).begin;
    return job_over_pixels("copy", 0, output.dims, threads, [=](Range pixels) {
      for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
        std::copy_n(input.pixel(pixel) + first, output.dims.c, output.pixel(pixel));
      }
    });
  }

 private:
  Range channels_of(const Dims& input) const {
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
