// Reading an image at places that another tensor gives: GridSample and RoiAlign.
#include <cmath>

#include "cpu/dense/operator.h"
#include "cpu/dense/taps.h"

namespace ferry::cpu::dense {
namespace {

/// Turns a grid's coordinate into the places that it reads along one axis.
class Sampler {
 public:
  explicit Sampler(const Call& call)
      : is_nearest_(call.node.get_string("mode", "") == "nearest"),
        is_cubic_(call.node.get_string("mode", "").ends_with("cubic")),
        aligns_(call.flag("align_corners")),
        clamps_(call.node.get_string("padding_mode", "zeros") != "zeros"),
        reflects_(call.node.get_string("padding_mode", "") == "reflection") {}

  void read(float coordinate, Index size, std::vector<Tap>& taps) const {
    taps.clear();
    float x = aligns_ ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
    if (std::isnan(x) || size == 0) return;
    x = std::clamp(x, -0x1p23F, 0x1p23F);
    const Index reach = is_cubic_ ? 2 : 1;
    const auto below = static_cast<Index>(is_nearest_ ? std::nearbyint(x) : std::floor(x));
    for (Index i = below + 1 - reach; i <= below + (is_nearest_ ? 0 : reach); ++i) {
      const Index source = reflects_ ? reflected(i, size)
                           : clamps_ ? std::clamp<Index>(i, 0, size - 1)
                                     : i;
      if (source >= 0 && source < size)
        taps.push_back({source, is_nearest_ ? 1
                                : is_cubic_ ? cubic_weight(i - x, -0.75F)
                                            : 1 - std::abs(i - x)});
    }
  }

 private:
  Index reflected(Index place, Index size) const {
    const Index period = std::max<Index>(aligns_ ? 2 * size - 2 : 2 * size, 1);
    place = (place % period + period) % period;
    return place < size ? place : period - place - !aligns_;
  }

  bool is_nearest_, is_cubic_, aligns_, clamps_, reflects_;
};

Tensor grid_sample(Call& call) {
  const Shape& input = call.with_rank(0, 3, INT32_MAX).shape();
  const Index axes = std::ssize(input) - 2;
  const Shape& grid = call.with_rank(1, axes + 2, axes + 2).shape();
  if (grid[0] != input[0] || grid.back() != axes)
    refuse("its grid {} does not suit {}", describe(call[1]), describe(call[0]));
  Shape shape{input[0], input[1]};
  shape.insert(shape.end(), grid.begin() + 1, grid.end() - 1);
  Tensor y = call.context.make(ElementType::float32, shape);
  const Sampler sampler(call);
  const Index pixels = product(shape, 2);
  const Index plane = product(input, 2);
  const float* coordinates = call[1].values<float>().data();
  const float* elements = data(call[0]);
  call.context.for_ranges(input[0] * pixels, 8 * input[1], [&](Range points) {
    std::vector<Tap> taps, along, wider;
    for (Index point = points.begin; point < points.end; ++point) {
      taps.assign(1, Tap{});
      for (Index axis = 0; axis < axes; ++axis, taps.swap(wider)) {
        sampler.read(coordinates[point * axes + axes - 1 - axis], input[2 + axis], along);
        wider.clear();
        for (const Tap outer : taps) {
          for (const Tap inner : along)
            wider.push_back(
                {outer.source * input[2 + axis] + inner.source, outer.weight * inner.weight});
        }
      }
      for (Index channel = point / pixels * input[1], end = channel + input[1]; channel < end;
           ++channel) {
        float sum = 0;
        for (const Tap tap : taps) sum += tap.weight * elements[channel * plane + tap.source];
        data(y)[channel * pixels + point % pixels] = sum;
      }
    }
  });
  return y;
}

/// Along one axis of a box: for each bin, the mean of its bilinear samples.
Taps bin_taps(const Call& call, float start, float end, Index bins, Index size) {
  const bool is_aligned =
      call.node.get_string("coordinate_transformation_mode",
                           call.opset() < 16 ? "" : "half_pixel") == "half_pixel";
  const float scale = call.node.get_float("spatial_scale", 1);
  start = start * scale - (is_aligned ? 0.5F : 0);
  const float length = end * scale - (is_aligned ? 0.5F : 0) - start;
  const float width = (is_aligned ? length : std::max(length, 1.0F)) / bins;
  const Index stated = call.node.get_int("sampling_ratio", 0);
  const float samples = stated > 0 ? stated : std::ceil(width);
  if (!(samples < 0x1p16F)) refuse("it would take {} samples across a bin", samples);
  Taps taps(bins);
  for (Index bin = 0; bin < bins; ++bin) {
    for (Index i = 0; i < samples; ++i) {
      const float at = start + bin * width + (i + 0.5F) * width / samples;
      if (!(at >= -1 && at <= size) || size == 0) continue;
      const float inside = std::clamp<float>(at, 0, size - 1);
      const Index below = std::min(static_cast<Index>(inside), size - 1);
      taps[bin].push_back({below, (1 - (inside - below)) / samples});
      taps[bin].push_back({std::min(below + 1, size - 1), (inside - below) / samples});
    }
  }
  return taps;
}

Tensor align_boxes(Call& call) {
  const Shape& input = call.with_rank(0, 4, 4).shape();
  const Shape images = integers(call.context, call[2]);
  const Tensor boxes = reshape(call[1], {std::ssize(images), 4});
  const Shape shape{std::ssize(images), input[1], call.node.get_int("output_height", 1),
                    call.node.get_int("output_width", 1)};
  Tensor y = call.context.make(ElementType::float32, shape);
  call.context.for_ranges(shape[0], 16 * product(shape, 1), [&](Range range) {
    for (Index index = range.begin; index < range.end; ++index) {
      const float* box = boxes.values<float>().data() + 4 * index;
      const Taps rows = bin_taps(call, box[1], box[3], shape[2], input[2]);
      const Taps columns = bin_taps(call, box[0], box[2], shape[3], input[3]);
      const Index image = resolve(images[index], input[0], "image");
      const float* plane = data(call[0]) + image * product(input, 1);
      float* to = data(y) + index * product(shape, 1);
      for (Index channel = 0; channel < input[1]; ++channel, plane += input[2] * input[3]) {
        for (Index bin = 0; bin < shape[2] * shape[3]; ++bin) {
          float sum = 0;
          for (const Tap down : rows[bin / shape[3]]) {
            for (const Tap across : columns[bin % shape[3]])
              sum += down.weight * across.weight * plane[down.source * input[3] + across.source];
          }
          *to++ = sum;
        }
      }
    }
  });
  return y;
}

std::optional<Declined> check_alignment(const Node& node) {
  if (node.get_string("mode", "avg") != "avg") return Declined{"it takes the maximum"};
  return only_float32(node);
}

}  // namespace

Operators sampling_operators() {
  return {{"GridSample", 2, same_rank, grid_sample, only_float32},
          {"RoiAlign", 3, same_rank, align_boxes, check_alignment}};
}

}  // namespace ferry::cpu::dense
