// Resize of an image's height and width, in the forms that PyTorch's interpolate exports.
#include <cmath>

#include "cpu/kernels/resample.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

enum class Sampling { nearest, half_pixel, pytorch_half_pixel, align_corners };

OrDeclined<Sampling> read_sampling(const Node& node) {
  const auto text = [&](const char* key, const char* otherwise) {
    return node.get_string(key, otherwise);
  };
  const std::string coordinates = text("coordinate_transformation_mode", "half_pixel");
  if (node.attribute("axes") || node.get_int("antialias", 0) != 0 ||
      text("keep_aspect_ratio_policy", "stretch") != "stretch") {
    return Declined{"it has axes, antialias or keep_aspect_ratio_policy"};
  }
  if (text("mode", "nearest") == "nearest" && coordinates == "asymmetric" &&
      text("nearest_mode", "") == "floor") {
    return Sampling::nearest;
  }
  if (text("mode", "nearest") != "linear") {
    return Declined{"it is neither linear, nor nearest with asymmetric coordinates and floor"};
  }
  if (coordinates == "half_pixel") return Sampling::half_pixel;
  if (coordinates == "pytorch_half_pixel") return Sampling::pytorch_half_pixel;
  if (coordinates == "align_corners") return Sampling::align_corners;
  return Declined{"it is linear with " + coordinates + " coordinates"};
}

/// In floats, so that a position close to a whole number falls on the same side as ONNX Runtime's.
std::vector<Between> sample_axis(Sampling sampling, Index inputs, Index outputs, float scale) {
  std::vector<Between> samples(outputs);
  for (Index i = 0; i < outputs; ++i) {
    const auto at = static_cast<float>(i);
    float position = (at + 0.5F) / scale - 0.5F;
    if (sampling == Sampling::nearest) position = std::floor(at / scale);
    if (sampling == Sampling::align_corners) position = at * (inputs - 1) / (outputs - 1.0F);
    if (sampling != Sampling::half_pixel && outputs == 1) position = 0;
    if (scale == 1) position = at;
    position = std::clamp<float>(position, 0, inputs - 1);
    const Index low = std::min(static_cast<Index>(position), inputs - 1);
    samples[i] = {low, std::min(low + 1, inputs - 1), position - low};
  }
  return samples;
}

class Resize : public Layer {
 public:
  Resize(Sampling sampling, const Dims& output, float y_scale, float x_scale)
      : sampling_(sampling), output_(output), y_scale_(y_scale), x_scale_(x_scale) {}

  Dims output_dims(std::span<const Dims> /*inputs*/) const override { return output_; }

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    const View input = operands.inputs[0];
    // As in ONNX Runtime, an unchanged size is a copy, whatever the scales.
    const bool same = input.dims == output_;
    return job_over_pixels(
        "resample", 0, output_, threads,
        [=, isa = machine.cpu.isa, output = operands.output,
         rows = sample_axis(sampling_, input.dims.h, output_.h, same ? 1 : y_scale_),
         columns = sample_axis(sampling_, input.dims.w, output_.w, same ? 1 : x_scale_)](
            Range pixels) { resample(isa, input, rows, columns, output, pixels); });
  }

 private:
  Sampling sampling_;
  Dims output_;
  float y_scale_;
  float x_scale_;
};

constexpr Index longest_side = 1 << 24;  ///< Up to here, floats count exactly.

Placed resize(Tracer& tracer, const Value* input, Sampling sampling, Integers sizes,
              std::vector<float> scales) {
  const Integers shape = tracer.shape(input);
  if (shape.size() != 4)
    throw Error("the input has " + std::to_string(shape.size()) + " axes; expected 4");
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (sizes.size() == axis)
      sizes.push_back(
          static_cast<Index>(std::min<float>(shape[axis] * scales[axis], longest_side)));
    if (scales.size() == axis) scales.push_back(static_cast<float>(sizes[axis]) / shape[axis]);
    const bool fits = axis < 2 ? sizes[axis] == shape[axis]
                               : sizes[axis] >= 0 && sizes[axis] < longest_side &&
                                     (shape[axis] > 0 || sizes[axis] == 0);
    if (!fits) {
      throw Error("axis " + std::to_string(axis) + " cannot go from " +
                  std::to_string(shape[axis]) + " to " + std::to_string(sizes[axis]) +
                  " here; use the cpu provider for this model");
    }
  }
  const auto layer = std::make_shared<Resize>(sampling, dims_of(sizes, Layout::channels_first),
                                              scales[2], scales[3]);
  return {tracer.call(layer, {tracer.place(input, Layout::channels_first, 4)}),
          StridedView::of(sizes, Layout::channels_first)};
}

/// Whether the sizes are the input's own batch and channels, followed by two more.
bool keeps_channels(const Node& node, const Lowering& lowering) {
  const std::span<const std::int64_t> sizes = lowering.integers(node.input(3));
  if (!sizes.empty()) return node.input(0)->dim(0) == sizes[0] && node.input(0)->dim(1) == sizes[1];
  // An exporter joins a part of the input's Shape to the height and width.
  return lowering.starts_with_shape(node.input(3), node.input(0), 2);
}

OrDeclined<Lowered> lower_resize(const Node& node, const Lowering& lowering) {
  Value* input = node.input(0);
  if (!lowering.rank(input, 4)) return lowering.unsuitable(input);
  const OrDeclined<Sampling> sampling = read_sampling(node);
  if (!sampling) return sampling.declined();

  const std::span<const float> stated = lowering.floats(node.input(2));
  const std::optional<IntegersInput> sizes = lowering.integers_input(node, 3, "");
  const bool by_scales = stated.size() == 4 && stated[0] == 1 && stated[1] == 1 && stated[2] > 0 &&
                         stated[3] > 0 && !node.input(3);
  if (!by_scales &&
      !(stated.empty() && sizes && sizes->length == 4 && keeps_channels(node, lowering))) {
    return Declined{"its scales are computed, or it may resize the batch or the channels"};
  }
  const Trace trace = [=, sampling = *sampling,
                       scales = std::vector(stated.begin(), stated.end())](Tracer& tracer) {
    return resize(tracer, input, sampling, sizes ? sizes->read(tracer) : Integers{}, scales);
  };
  return Lowered{
      nullptr, sizes ? sizes->after(input) : std::vector{input}, 4, 4, Layout::channels_first,
      trace};
}

}  // namespace

Operators resize_operators() { return {{"Resize", lower_resize, Need::channels_first}}; }

}  // namespace ferry::cpu
