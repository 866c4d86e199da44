// The operators that rewrite/fuse_dynamic.cpp makes of a dynamically quantized product.
#include "cpu/kernels/int8/rows.h"
#include "cpu/layers/int8/convolution.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

Dims with_channels(Dims dims, Index channels) {
  dims.c = channels;
  return dims;
}

/// A layer that works on each row of floats of a known length.
class RowLayer : public Layer {
 public:
  RowLayer(Index depth, Index bytes) : depth_(depth), bytes_(bytes) {}

  Traits traits() const override { return {.is_pointwise = true, .follows_tasks = true}; }
  double gain() const override { return 1; }

  Dims output_dims(std::span<const Dims> inputs) const override {
    if (inputs[0].c != depth_) {
      throw Error("the weights take " + std::to_string(depth_) + " channels, but the input has " +
                  std::to_string(inputs[0].c));
    }
    return with_channels(inputs[0], bytes_);
  }

 protected:
  static Job job_of(const char* name, const Dims& dims, int threads,
                    const std::function<void(Range)>& work) {
    Job job = job_over_pixels(name, 1.0 * dims.pixels() * dims.c, dims, threads, work);
    job.run_on_pixels = work;
    return job;
  }

 private:
  Index depth_;
  Index bytes_;
};

class QuantizeByRow : public RowLayer {
 public:
  QuantizeByRow(Index depth, std::span<const float> factors)
      : RowLayer(depth, quantized_row_bytes(depth)), factors_(factors.begin(), factors.end()) {
    if (!factors_.empty()) factors_.resize(round_up(depth, cache_line_floats));
  }

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    return job_of("quantize rows", operands.inputs[0].dims, threads,
                  [isa = machine.cpu.isa, input = operands.inputs[0], output = operands.int8_output,
                   factors = factors_.empty() ? nullptr : factors_.data()](Range pixels) {
                    quantize_by_row(isa, input, factors, output, pixels);
                  });
  }

 private:
  std::vector<float> factors_;
};

Extremes& extremes_at(const Int8View& all, Index pixel) {
  return *reinterpret_cast<Extremes*>(all.pixel(pixel));
}

/// The first half of a DynamicQuantizeLinear.
class FindExtremes : public RowLayer {
 public:
  explicit FindExtremes(Index depth) : RowLayer(depth, sizeof(Extremes)) {}

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    return job_of("extremes", operands.inputs[0].dims, threads,
                  [isa = machine.cpu.isa, input = operands.inputs[0],
                   output = operands.int8_output](Range pixels) {
                    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
                      extremes_at(output, pixel) =
                          find_extremes(isa, input.pixel(pixel), nullptr, input.dims.c);
                    }
                  });
  }
};

/// The second half. It gives every row the same grid.
class QuantizeAlike : public Layer {
 public:
  Dims output_dims(std::span<const Dims> inputs) const override {
    return with_channels(inputs[0], quantized_row_bytes(inputs[0].c));
  }

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    const View input = operands.inputs[0];
    const Int8View rows = operands.int8_inputs[1];
    const auto work = [=, isa = machine.cpu.isa, bytes = operands.int8_output](Range pixels) {
      Extremes all;
      for (Index pixel = 0; pixel < input.dims.pixels(); ++pixel) {
        const Extremes& own = extremes_at(rows, pixel);
        all = {std::min(all.low, own.low), std::max(all.high, own.high)};
      }
      const Quantization grid = dynamic_quantization(all);
      quantize(isa, input, {{bytes.data, input.dims, bytes.stride}, grid}, pixels);
      for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel)
        grid_at(grids_of(bytes, input.dims.c), pixel) = row_grid_of(grid);
    };
    return job_over_pixels("quantize", 1.0 * input.dims.pixels() * input.dims.c, input.dims,
                           threads, work);
  }
};

/// Multiplies rows that one of the layers above has quantized.
class DynamicProduct : public QuantizedConvolution {
 public:
  /// Without `weight_sums`, they are worked out from the weights.
  DynamicProduct(const ConvolutionDescription& description, const QuantizedConstant& weights,
                 std::span<const float> weight_sums)
      : QuantizedConvolution(description, weights, {}),
        shape_(description.filters),
        weight_sums_(weight_sums.begin(), weight_sums.end()) {}

  Traits traits() const override {
    return {.fuses_activation = true, .fuses_residual = true, .is_pointwise = true};
  }
  Dims output_dims(std::span<const Dims> inputs) const override {
    return with_channels(inputs[0], shape_.outputs);
  }
  std::optional<Window> prepadding(const Dims& /*input*/) const override { return std::nullopt; }

  void prepare(const Machine& machine, WeightStore& store) override {
    QuantizedConvolution::prepare(machine, store);
    for (Index c = std::ssize(weight_sums_); c < shape_.outputs; ++c)
      weight_sums_.push_back(weight_sum(c));
    weight_sums_.resize(machine.padded(shape_.outputs));
  }

 private:
  Requantization epilogue_of(const Operands& operands) const override {
    Requantization epilogue = QuantizedConvolution::epilogue_of(operands);
    epilogue.grids = grids_of(operands.int8_inputs[0], shape_.inputs);
    epilogue.weight_sums = weight_sums_.data();
    return epilogue;
  }

  SourceFilters shape_;
  std::vector<float> weight_sums_;
};

OrDeclined<Lowered> lower_quantize_rows(const Node& node, const Lowering& lowering) {
  Value* input = node.input(0);
  const std::optional<int> rank = lowering.any_rank(input);
  if (!rank) return lowering.unsuitable(input);
  const Index depth = node.get_int("depth", 0);
  if (node.get_int("by_row", 0) != 0) {
    return Lowered{std::make_shared<QuantizeByRow>(depth, lowering.floats(node.input(1))),
                   {input},
                   *rank,
                   *rank,
                   Layout::channels_last};
  }
  const auto extremes = std::make_shared<FindExtremes>(depth);
  const Trace trace = [=, quantize = std::make_shared<QuantizeAlike>()](Tracer& tracer) {
    Integers shape = tracer.shape(input);
    const BufferId floats = tracer.place(input, Layout::channels_last, *rank);
    shape.back() = quantized_row_bytes(depth);
    return Placed{tracer.call(quantize, {floats, tracer.call(extremes, {floats})}),
                  StridedView::of(shape, Layout::channels_last)};
  };
  return Lowered{extremes, {input}, *rank, *rank, Layout::channels_last, trace};
}

OrDeclined<Lowered> lower_dynamic_product(const Node& node, const Lowering& lowering) {
  const std::optional<int> rank = lowering.int8_rank(node.input(0));
  if (!rank) return Declined{"its input is not quantized by ferry"};
  const OrDeclined<QuantizedConstant> weights = QuantizedConstant::read(node, 1);
  if (!weights) return weights.declined();
  const Shape& shape = weights->integers().shape();
  const ConvolutionDescription description{.filters = {nullptr, shape[1], shape[0]},
                                           .bias = lowering.floats(node.input(4)),
                                           .transposed = true};
  return Lowered{
      std::make_shared<DynamicProduct>(description, *weights, lowering.floats(node.input(5))),
      {node.input(0)},
      *rank,
      *rank,
      Layout::channels_last};
}

}  // namespace

Operators dynamic_quantization_operators() {
  return {{"ferry::QuantizeRows", lower_quantize_rows, Need::channels_last, AtRegionEnd::keep},
          {"ferry::DynamicMatMul", lower_dynamic_product, Need::channels_last, AtRegionEnd::keep}};
}

}  // namespace ferry::cpu
