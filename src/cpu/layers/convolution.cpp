#include "cpu/layers/convolution.h"

#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/transpose.h"
#include "cpu/layers/direct.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"
#include "cpu/layers/winograd.h"
#include "ferry/error.h"

namespace ferry::cpu {

bool Convolution::is_depthwise() const {
  const SourceFilters& filters = description_.filters;
  return filters.groups > 1 && filters.groups == filters.inputs &&
         filters.groups == filters.outputs;
}

bool Convolution::windows_overlap() const {
  const Window& window = description_.rule.stated();
  return window.y.extent() > window.y.stride || window.x.extent() > window.x.stride;
}

void Convolution::prepare(const Machine& machine, WeightStore& store) {
  SourceFilters filters = description_.filters;
  store_ = &store;
  zeros_ = store.allocate(machine.padded(filters.inputs));

  float* bias = store.allocate(machine.padded(filters.outputs));
  for (Index c = 0; c < filters.outputs && !description_.bias.empty(); ++c) {
    bias[c] = description_.bias[c % description_.bias.size()] * description_.bias_scale;
  }
  bias_ = bias;

  std::vector<float> converted;
  if (description_.transposed || description_.weight_scale != 1) {
    converted.assign(filters.weights, filters.weights + filters.inputs * filters.outputs);
    if (description_.transposed) {
      transpose(machine.isa, filters.inputs, filters.outputs, filters.weights, filters.outputs,
                converted.data(), filters.inputs);
    }
    for (float& weight : converted) weight *= description_.weight_scale;
    filters.weights = converted.data();
  }
  if (is_depthwise()) {
    depthwise_weights_ = pack_depthwise(filters, machine, store);
  } else {
    panels_ = pack_panels(filters, machine, store);
  }
}

Dims Convolution::output_dims(std::span<const Dims> inputs) const {
  if (inputs[0].c != description_.filters.inputs) {
    throw Error("the weights take " + std::to_string(description_.filters.inputs) +
                " channels, but the input has " + std::to_string(inputs[0].c));
  }
  return description_.rule.output_dims(inputs[0], description_.filters.outputs);
}

std::optional<Window> Convolution::frame(const Dims& input) const {
  constexpr Index few_channels = 8;
  const Window window = description_.rule.window_for(input);
  if (input.c >= few_channels || description_.filters.groups > 1 || window.x.dilation > 1) {
    return std::nullopt;
  }
  return window;
}

Job Convolution::schedule(const Operands& operands, const Machine& machine, int threads) const {
  // A frame has its padding already, so only the window's kernel and stride matter then.
  const Window window = description_.rule.window_for(operands.inputs[0].dims);
  const Epilogue epilogue{bias_, operands.residual, operands.activation};
  Job job =
      choose_algorithm({panels_, operands.inputs[0], operands.output, window, epilogue, zeros_},
                       operands.framed, machine, threads);
  const SourceFilters& filters = description_.filters;
  const Index products = filters.outputs * (filters.inputs / filters.groups) * filters.taps;
  job.flops = 2.0 * products * operands.output.dims.pixels();
  return job;
}

Job Convolution::choose_algorithm(PackedConvolution convolution, bool framed,
                                  const Machine& machine, int threads) const {
  if (is_depthwise()) {
    const Depthwise depthwise{convolution.input, convolution.output, convolution.window,
                              depthwise_weights_, convolution.epilogue};
    return job_over_pixels(
        "depthwise", 0, convolution.output.dims, threads,
        [=, isa = machine.isa](Range pixels) { convolve(isa, depthwise, pixels); });
  }
  const Index tile_size = framed ? 0 : choose_winograd_tile(convolution, machine);
  if (tile_size == 0) return schedule_direct(convolution, framed, machine, threads);

  const std::lock_guard lock(winograd_mutex_);
  std::vector<Panel>& transformed = winograd_panels_[tile_size];
  if (transformed.empty()) transformed = transform_panels(panels_, tile_size, machine, *store_);
  convolution.panels = transformed;
  return schedule_winograd(convolution, tile_size, machine, threads);
}

std::optional<Lowered> lower_conv(const Node& node, const Lowering& lowering) {
  const std::span<const float> weights = lowering.floats(node.input(1));
  if (weights.empty()) return std::nullopt;
  const std::vector<std::int64_t>& shape = *lowering.value(node.input(1)).shape;
  const std::optional<int> rank = lowering.rank(node.input(0), shape.size());
  if (!rank) return std::nullopt;

  const std::vector kernel(shape.begin() + 2, shape.end());
  const std::optional<WindowRule> rule = WindowRule::read(node, kernel);
  const auto groups = node.attribute<std::int64_t>("group", 1);
  const std::span<const float> bias = lowering.floats(node.input(2));
  if (!rule || node.attribute("kernel_shape", kernel) != kernel || groups < 1 ||
      shape[0] % groups != 0 || (node.input(2) != no_value && std::ssize(bias) != shape[0])) {
    return std::nullopt;
  }
  const SourceFilters filters{weights.data(), shape[0], shape[1] * groups, groups,
                              rule->stated().taps()};
  return Lowered{std::make_unique<Convolution>(Convolution::Description{filters, *rule, bias}),
                 {node.input(0)},
                 *rank,
                 *rank};
}

std::optional<Lowered> lower_gemm(const Node& node, const Lowering& lowering) {
  const std::span<const float> weights = lowering.floats(node.input(1));
  const auto implied_rank = node.op == "Gemm" ? std::optional(2) : std::nullopt;
  if (weights.empty() || lowering.value(node.input(1)).shape->size() != 2 ||
      lowering.rank(node.input(0), implied_rank) != 2 ||
      node.attribute<std::int64_t>("transA", 0) != 0) {
    return std::nullopt;
  }
  const std::vector<std::int64_t>& shape = *lowering.value(node.input(1)).shape;
  const bool transposed = node.attribute<std::int64_t>("transB", 0) == 0;
  const Index outputs = shape[transposed ? 1 : 0];

  const std::span<const float> bias = lowering.floats(node.input(2));
  if (node.input(2) != no_value && bias.size() != 1) {
    const bool one_row =
        std::ssize(bias) == outputs && lowering.value(node.input(2)).shape->back() == outputs;
    if (!one_row) return std::nullopt;
  }
  const Convolution::Description description{
      .filters = {weights.data(), outputs, shape[transposed ? 0 : 1]},
      .bias = bias,
      .transposed = transposed,
      .weight_scale = node.attribute("alpha", 1.0F),
      .bias_scale = node.attribute("beta", 1.0F)};
  return Lowered{std::make_unique<Convolution>(description), {node.input(0)}, 2, 2};
}

}  // namespace ferry::cpu
