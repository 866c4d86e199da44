#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

class Pad : public Layer {
 public:
  enum class Mode { constant, reflect, edge };

  /// Only a constant may pad the channels, and nothing the batch.
  Pad(Mode mode, float value, const Dims& before, const Dims& after)
      : mode_(mode), value_(value), before_(before), after_(after) {}

  Dims output_dims(std::span<const Dims> inputs) const override {
    const Dims& input = inputs[0];
    const auto padded = [&](Index Dims::* axis) {
      const Index most = std::max(before_.*axis, after_.*axis);
      if (mode_ != Mode::constant && most > 0 && input.*axis == 0)
        throw Error("an empty axis can be padded only with a constant");
      return before_.*axis + input.*axis + after_.*axis;
    };
    return {input.n, padded(&Dims::h), padded(&Dims::w), padded(&Dims::c)};
  }

  Job schedule(const Operands& operands, const Machine& /*machine*/, int threads) const override {
    const auto work = [this, input = operands.inputs[0], output = operands.output](Range pixels) {
      while (pixels.size() > 0) {
        const Run run = take_run(pixels, output.dims);
        const std::optional<Index> y = source(run.y - before_.h, input.dims.h);
        for (Index i = 0; i < run.count;) {
          float* to = output.at(run.n, run.y, run.x + i);
          const Index column = run.x + i - before_.w;
          const std::optional<Index> x = source(column, input.dims.w);
          // Whole pixels that lie side by side go in one copy.
          const bool is_run =
              y && x == column && input.stride == input.dims.c && output.stride == input.dims.c;
          const Index count = is_run ? std::min(run.count - i, input.dims.w - column) : 1;
          if (!x || !y || output.dims.c > input.dims.c) std::fill_n(to, output.dims.c, value_);
          if (x && y) std::copy_n(input.at(run.n, *y, *x), count * input.dims.c, to + before_.c);
          i += count;
        }
      }
    };
    return job_over_pixels("pad", 0, operands.output.dims, threads, work);
  }

 private:
  std::optional<Index> source(Index place, Index size) const {
    if (place >= 0 && place < size) return place;
    if (mode_ == Mode::constant) return std::nullopt;
    if (mode_ == Mode::edge || size == 1) return place < 0 ? 0 : size - 1;
    const Index folded = std::abs(place) % (2 * size - 2);
    return folded < size ? folded : 2 * size - 2 - folded;
  }

  Mode mode_;
  float value_;
  Dims before_;
  Dims after_;
};

OrDeclined<Lowered> lower_pad(const Node& node, const Lowering& lowering) {
  constexpr Index largest_pad = 1 << 16;
  Value* input = node.input(0);
  const std::optional<int> rank = lowering.rank(input);
  if (!rank) return lowering.unsuitable(input);
  const Integers pads = lowering.constant_integers(node, 1, "pads");
  const std::span<const float> value = lowering.floats(node.input(2));
  if (std::ssize(pads) != 2 * *rank || node.input(3) || (node.input(2) && value.size() != 1) ||
      std::ranges::min(pads) < 0 || std::ranges::max(pads) > largest_pad) {
    return Declined{"its pads or its value are not constant, or it crops"};
  }
  const std::string name = node.get_string("mode", "constant");
  const Pad::Mode mode = name == "constant" ? Pad::Mode::constant
                         : name == "edge"   ? Pad::Mode::edge
                                            : Pad::Mode::reflect;
  const Layout layout = lowering.layout(input);
  const auto side = [&](Index first) {
    // dims_of() takes sizes, and fills in 1 for an axis that is absent.
    Integers sizes(pads.begin() + first, pads.begin() + first + *rank);
    for (Index& size : sizes) ++size;
    const Dims dims = dims_of(sizes, layout);
    return Dims{dims.n - 1, dims.h - 1, dims.w - 1, dims.c - 1};
  };
  const Dims before = side(0);
  const Dims after = side(*rank);
  if (name == "wrap" || before.n + after.n > 0 || (name != "constant" && before.c + after.c > 0))
    return Declined{"it wraps, or pads the batch, or mirrors the channels"};
  return Lowered{std::make_shared<Pad>(mode, value.empty() ? node.get_float("value", 0) : value[0],
                                       before, after),
                 {input},
                 *rank,
                 *rank,
                 layout};
}

}  // namespace

Operators pad_operators() { return {{"Pad", lower_pad, Need::as_its_result}}; }

}  // namespace ferry::cpu
