// The layers that start from each channel's mean and variance over an image: instance and group
// norm, and the L2 norm of ConvNeXt V2's GRN.
#include <cmath>

#include "base/tensor.h"
#include "cpu/kernels/pool.h"
#include "cpu/layers/indices.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/scale_channels.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

/// It affects rounding, so it must not depend on the thread count.
Split parts_of(const Dims& image) {
  return {image.h * image.w, std::clamp<Index>(image.h * image.w / 256 * 2, 1, 32)};
}

/// For each part of each image, a pixel of means and one of summed squares about them.
class Moments : public Layer {
 public:
  Dims output_dims(std::span<const Dims> inputs) const override {
    return {inputs[0].n, parts_of(inputs[0]).size(), 2, inputs[0].c};
  }

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    const View input = operands.inputs[0];
    const Split parts = parts_of(input.dims);
    const Index pieces = input.dims.n * parts.size();
    const Split channels(input.dims.c, divide_up(threads, std::max<Index>(pieces, 1)),
                         cache_line_floats);
    const auto run = [=, isa = machine.cpu.isa, output = operands.output](Index task,
                                                                          std::byte* /*scratch*/) {
      const Index piece = task / channels.size();
      const Index image = piece / parts.size() * input.dims.h * input.dims.w;
      const Range part = parts[piece % parts.size()];
      const Range pixels{image + part.begin, image + part.end};
      const Range own = channels[task % channels.size()];
      float* means = output.pixel(2 * piece);
      sum_pixels(isa, input, pixels, own, 1.0F / static_cast<float>(part.size()), means);
      sum_squares(isa, input, pixels, own, means, output.pixel(2 * piece + 1));
    };
    return {"moments", 4.0 * input.dims.pixels() * input.dims.c, pieces * channels.size(), 0, run};
  }
};

struct Spread {
  double mean = 0;
  double squares = 0;  ///< About the mean.
};

/// Joins the moments of groups of channels, and calls `write(spread, channels, first row)`.
class FromMoments : public Layer {
 public:
  using Write = std::function<void(const Spread&, Range channels, const View& rows)>;

  FromMoments(const Dims& image, Index groups, Index rows, Write write)
      : image_(image), groups_(groups), rows_(rows), write_(std::move(write)) {}

  Dims output_dims(std::span<const Dims> /*inputs*/) const override {
    return {image_.n, 1, rows_, image_.c};
  }

  Job schedule(const Operands& operands, const Machine& /*machine*/, int threads) const override {
    const Index terms = operands.inputs[0].dims.pixels() * image_.c;
    const Split tasks(image_.n * groups_, std::min<Index>(threads, terms / 1024),
                      cache_line_floats);
    const auto run = [=, this, moments = operands.inputs[0], output = operands.output](
                         Index task, std::byte* /*scratch*/) {
      const Split parts = parts_of(image_);
      std::array<double, 32> sizes{};
      for (Index i = 0; i < parts.size(); ++i) sizes[i] = static_cast<double>(parts[i].size());
      const Index width = image_.c / groups_;
      for (Index index = tasks[task].begin; index < tasks[task].end; ++index) {
        const Index n = index / groups_;
        const Range channels{index % groups_ * width, (index % groups_ + 1) * width};
        const auto sum = [&](const auto& term) {
          double total = 0;
          for (Index i = 0; i < parts.size(); ++i) {
            const float* means = moments.at(n, i, 0);
            for (Index c = channels.begin; c < channels.end; ++c)
              total += term(sizes[i], means[c], means[moments.stride + c]);
          }
          return total;
        };
        Spread spread;
        spread.mean = sum([](double size, double mean, double) { return size * mean; }) /
                      static_cast<double>(std::max<Index>(width * image_.h * image_.w, 1));
        spread.squares = sum([&](double size, double mean, double squares) {
          return squares + size * (mean - spread.mean) * (mean - spread.mean);
        });
        write_(spread, channels, {output.at(n, 0, 0), {}, output.stride});
      }
    };
    return {.kernel = "statistics", .tasks = tasks.size(), .run = run};
  }

 private:
  Dims image_;
  Index groups_;
  Index rows_;
  Write write_;
};

struct GroupNorm {
  Index groups = 0;
  std::vector<float> gains;  ///< For each group, or for each channel.
  std::vector<float> offsets;
  double epsilon = 0;

  BufferId call(Tracer& tracer, BufferId input) const {
    const Dims image = tracer.dims(input);
    const Index given = std::ssize(gains);
    if (image.c % groups != 0 || (given != groups && given != image.c)) {
      throw Error("its " + std::to_string(given) + " scales do not suit " +
                  std::to_string(image.c) + " channels in " + std::to_string(groups) + " groups");
    }
    const auto write = [norm = *this, image](const Spread& spread, Range channels,
                                             const View& rows) {
      const auto count = static_cast<double>(channels.size() * image.h * image.w);
      const double inverse = 1 / std::sqrt(spread.squares / count + norm.epsilon);
      const Index group = channels.begin / channels.size();
      for (Index c = channels.begin; c < channels.end; ++c) {
        const Index own = std::ssize(norm.gains) == image.c ? c : group;
        rows.pixel(0)[c] = static_cast<float>(inverse * norm.gains[own]);
        rows.pixel(1)[c] = static_cast<float>(norm.offsets[own] - spread.mean * rows.pixel(0)[c]);
      }
    };
    const BufferId moments = tracer.call(std::make_shared<Moments>(), {input});
    const BufferId rows =
        tracer.call(std::make_shared<FromMoments>(image, groups, 2, write), {moments});
    return tracer.call(std::make_shared<ScaleChannels>(), {input, rows});
  }
};

/// Exporters write a group norm as an instance norm of [N, groups, -1], which is only a view.
bool is_image_in_groups(const Placed& tensor, const Dims& image) {
  const Integers shape = tensor.arrangement.shape();
  return shape.size() == 3 && shape[0] == image.n && shape[1] > 0 && image.c % shape[1] == 0 &&
         shape[1] * shape[2] == image.c * image.h * image.w && image.pixels() * image.c > 0 &&
         StridedView::of(shape_of(image, 4, Layout::channels_first), Layout::channels_first)
                 .reshaped(shape) == tensor.arrangement;
}

OrDeclined<Lowered> lower_group_norm(const Node& node, const Lowering& lowering) {
  Value* input = node.input(0);
  const std::optional<int> rank = lowering.rank(input);
  if (!rank || *rank == 2) return lowering.unsuitable(input);
  const std::span<const float> gains = lowering.floats(node.input(1));
  const std::span<const float> offsets = lowering.floats(node.input(2));
  const bool is_by_instance = node.is("InstanceNormalization");
  const GroupNorm norm{is_by_instance ? std::ssize(gains) : node.get_int("num_groups", 0),
                       {gains.begin(), gains.end()},
                       {offsets.begin(), offsets.end()},
                       node.get_float("epsilon", 1e-5F)};
  if (gains.empty() || gains.size() != offsets.size() || norm.groups < 1)
    return Declined{"its scale and bias are not float32 constants of one length"};
  const Trace trace = [=](Tracer& tracer) {
    const Integers shape = tracer.shape(input);
    if (is_by_instance && (shape.size() < 2 || shape[1] != norm.groups))
      throw Error("its " + std::to_string(norm.groups) + " scales do not suit " + describe(shape));
    if (is_by_instance && *rank == 3) {
      const Placed view = tracer.find(input);
      if (is_image_in_groups(view, tracer.dims(view.buffer)))
        return Placed{norm.call(tracer, view.buffer), view.arrangement};
    }
    return Placed{norm.call(tracer, tracer.place(input, Layout::channels_first, *rank)),
                  StridedView::of(shape, Layout::channels_first)};
  };
  return Lowered{nullptr, {input}, *rank, *rank, Layout::channels_first, trace};
}

OrDeclined<Lowered> lower_l2_norm(const Node& node, const Lowering& lowering) {
  Value* input = node.input(0);
  if (lowering.rank(input) != 4) return lowering.unsuitable(input);
  Integers axes = resolve_axes(lowering.constant_integers(node, 1, "axes"), 4).value_or(Integers());
  std::ranges::sort(axes);
  const Layout layout = lowering.layout(input);
  if (axes != (layout == Layout::channels_first ? Integers{2, 3} : Integers{1, 2}) ||
      node.get_int("keepdims", 1) == 0) {
    return Declined{"it reduces other axes than height and width, or drops them"};
  }
  const Trace trace = [=](Tracer& tracer) {
    const BufferId whole = tracer.place(input, layout, 4);
    const Dims image = tracer.dims(whole);
    const auto write = [area = static_cast<double>(image.h * image.w)](
                           const Spread& spread, Range channel, const View& row) {
      row.data[channel.begin] =
          static_cast<float>(std::sqrt(spread.squares + area * spread.mean * spread.mean));
    };
    const BufferId moments = tracer.call(std::make_shared<Moments>(), {whole});
    return Placed{tracer.call(std::make_shared<FromMoments>(image, image.c, 1, write), {moments}),
                  StridedView::of(shape_of({.n = image.n, .c = image.c}, 4, layout), layout)};
  };
  return Lowered{nullptr, {input}, 4, 4, layout, trace};
}

}  // namespace

Operators moment_operators() {
  return {{"GroupNormalization", lower_group_norm, Need::as_its_result},
          {"InstanceNormalization", lower_group_norm, Need::as_its_result},
          {"ReduceL2", lower_l2_norm, Need::any}};
}

}  // namespace ferry::cpu
