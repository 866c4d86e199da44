#include "cpu/kernels/pool.h"

#include <atomic>
#include <set>

#include "cpu/kernels/dense.h"
#include "cpu/layers/indices.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"
#include "cpu/layers/window.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

double flops_of(const Window& window, const Dims& output) {
  return 1.0 * output.pixels() * output.c * window.taps();
}

Job pool_int8(Pooling pooling, const Window& window, const Operands& operands, Isa isa,
              int threads) {
  const Int8View input = operands.int8_inputs[0];
  const Int8View output = operands.int8_output;
  return job_over_pixels("int8 pool", flops_of(window, output.dims), output.dims, threads,
                         [=](Range pixels) { pool(isa, pooling, window, input, output, pixels); });
}

class Pool : public Layer {
 public:
  Pool(Pooling pooling, const WindowRule& rule) : pooling_(pooling), rule_(rule) {}

  Traits traits() const override {
    return {.supports_int8 = pooling_ != Pooling::max, .selects = pooling_ == Pooling::max};
  }

  Dims output_dims(std::span<const Dims> inputs) const override {
    return rule_.output_dims(inputs[0], inputs[0].c);
  }

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    const Window window = rule_.window_for(operands.inputs[0].dims);
    if (operands.writes_int8())
      return pool_int8(pooling_, window, operands, machine.cpu.isa, threads);
    return job_over_bands("pool", flops_of(window, operands.output.dims), operands, window.y,
                          threads,
                          [=, isa = machine.cpu.isa, pooling = pooling_](
                              const View& input, const View& output, Range pixels) {
                            pool(isa, pooling, window, input, output, pixels);
                          });
  }

 private:
  Pooling pooling_;
  WindowRule rule_;
};

/// Each thread sums what it wrote in the previous layer: see schedule_depthwise().
Job average(const View& input, const View& output, const Machine& machine, int threads) {
  const Isa isa = machine.cpu.isa;
  const Index area = input.dims.h * input.dims.w;
  const Range all{0, input.dims.c};
  if (area <= most_rows_in_block(machine)) {
    const Index tasks =
        std::min<Index>(threads, task_count(input.dims.pixels() * all.size(), threads));
    const Split channels(all.size(), divide_up(tasks, std::max<Index>(input.dims.n, 1)),
                         cache_line_bytes);
    return {"average", 0, input.dims.n * channels.size(), 0,
            [=](Index task, std::byte* /*scratch*/) {
              const Index n = task / channels.size();
              sum_pixels(isa, input, {n * area, (n + 1) * area}, channels[task % channels.size()],
                         1.0F / area, output.pixel(n));
            }};
  }

  // The split affects rounding, so it must not depend on the thread count.
  const Split parts(area, std::clamp<Index>(area / 256 * 4, 4, 16));
  struct Shared {
    std::vector<float> sums;
    std::vector<std::atomic<Index>> done;  ///< For each image, over all runs.
  };
  const Index stride = round_up(all.size(), cache_line_floats);
  const auto shared =
      std::make_shared<Shared>(std::vector<float>(input.dims.n * parts.size() * stride),
                               std::vector<std::atomic<Index>>(input.dims.n));
  const View sums{shared->sums.data(), {}, stride};
  return {"average", 0, input.dims.n * parts.size(), 0, [=](Index task, std::byte* /*scratch*/) {
            const Index n = task / parts.size();
            const Range part = parts[task % parts.size()];
            sum_pixels(isa, input, {n * area + part.begin, n * area + part.end}, all, 1.0F / area,
                       sums.pixel(task));
            if (++shared->done[n] % parts.size() != 0) return;
            sum_pixels(isa, sums, {n * parts.size(), (n + 1) * parts.size()}, all, 1,
                       output.pixel(n));
          }};
}

class GlobalAverage : public Layer {
 public:
  Traits traits() const override { return {.supports_int8 = true}; }

  Dims output_dims(std::span<const Dims> inputs) const override {
    if (inputs[0].h * inputs[0].w == 0) throw Error("the input has no pixels to average");
    return {.n = inputs[0].n, .c = inputs[0].c};
  }

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    const View input = operands.inputs[0];
    if (operands.writes_int8()) {
      const Window image{{.kernel = input.dims.h}, {.kernel = input.dims.w}};
      return pool_int8(Pooling::average, image, operands, machine.cpu.isa, threads);
    }
    Job job = average(input, operands.output, machine, threads);
    job.flops = 1.0 * input.dims.pixels() * input.dims.c;
    return job;
  }
};

class ChannelAverage : public Layer {
 public:
  Traits traits() const override { return {.is_pointwise = true}; }

  Dims output_dims(std::span<const Dims> inputs) const override {
    return {inputs[0].n, inputs[0].h, inputs[0].w, 1};
  }

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    const View input = operands.inputs[0];
    const auto work = [=, isa = machine.cpu.isa, output = operands.output](Range pixels) {
      for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
        const double sum = sum_floats(isa, input.pixel(pixel), input.dims.c, 0, false);
        *output.pixel(pixel) = static_cast<float>(sum / static_cast<double>(input.dims.c));
      }
    };
    return job_over_pixels("average", 1.0 * input.dims.pixels() * input.dims.c, input.dims, threads,
                           work);
  }
};

bool reduces_channels(const Node& node, const Lowering& lowering, int rank) {
  const Index channels = lowering.layout(node.input(0)) == Layout::channels_first ? 1 : rank - 1;
  return rank == 4 && node.get_int("keepdims", 1) != 0 &&
         resolve_axes(lowering.constant_integers(node, 1, "axes"), rank) == Integers{channels};
}

bool reduces_every_pixel(const Node& node, const Lowering& lowering, int rank) {
  const auto from_input = lowering.integers(node.input(1));
  const auto axes = node.get_ints("axes", std::vector(from_input.begin(), from_input.end()));
  std::set<std::int64_t> distinct;
  for (const std::int64_t axis : axes) distinct.insert(axis < 0 ? axis + rank : axis);
  return std::ssize(axes) == rank - 2 && distinct.size() == axes.size() && *distinct.begin() == 2 &&
         *distinct.rbegin() == rank - 1;
}

OrDeclined<Lowered> lower_pool(const Node& node, const Lowering& lowering) {
  const auto kernel = node.get_ints("kernel_shape");
  const std::optional<int> rank = lowering.rank(node.input(0), kernel.size() + 2);
  if (!rank) return lowering.unsuitable(node.input(0));
  const OrDeclined<WindowRule> rule = WindowRule::read(node, kernel);
  if (!rule) return rule.declined();

  for (const Axis& axis : {rule->stated().y, rule->stated().x}) {
    if (std::max(axis.pad_begin, axis.pad_end) >= axis.kernel) {
      return Declined{"its padding is as large as its kernel"};
    }
  }
  Pooling pooling = node.op() == "MaxPool" ? Pooling::max : Pooling::average;
  if (pooling == Pooling::average && node.get_int("count_include_pad", 0) != 0) {
    // ONNX Runtime versions differ on whether ceil_mode's overhang counts in the divisor.
    if (node.get_int("ceil_mode", 0) != 0) {
      return Declined{"it has both ceil_mode and count_include_pad"};
    }
    pooling = Pooling::average_padded;
  }
  return Lowered{std::make_shared<Pool>(pooling, *rule), {node.input(0)}, *rank, *rank};
}

OrDeclined<Lowered> lower_global_average(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.rank(node.input(0));
  if (!rank || *rank == 2) return lowering.unsuitable(node.input(0));
  if (node.op() == "ReduceMean" && reduces_channels(node, lowering, *rank)) {
    return Lowered{std::make_shared<ChannelAverage>(),
                   {node.input(0)},
                   *rank,
                   *rank,
                   lowering.layout(node.input(0))};
  }
  if (node.op() == "ReduceMean" && !reduces_every_pixel(node, lowering, *rank)) {
    return Declined{"it reduces other axes than height and width, or the channels"};
  }
  const bool keeps_rank = node.get_int("keepdims", 1) != 0;
  return Lowered{std::make_shared<GlobalAverage>(), {node.input(0)}, *rank, keeps_rank ? *rank : 2};
}

}  // namespace

Operators pool_operators() {
  return {
      {"AveragePool", lower_pool, Need::channels_first},
      {"GlobalAveragePool", lower_global_average, Need::channels_first},
      {"MaxPool", lower_pool, Need::channels_first},
      {"ReduceMean", lower_global_average, Need::channels_first},
  };
}

}  // namespace ferry::cpu
