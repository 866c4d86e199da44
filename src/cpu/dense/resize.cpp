// Resize and GridSample.
#include <cmath>

#include "base/elements.h"
#include "cpu/dense/operator.h"
#include "cpu/dense/taps.h"

namespace ferry::cpu::dense {
namespace {

float cubic_weight(float distance, float a) {
  const float x = std::abs(distance);
  return x <= 1  ? ((a + 2) * x - (a + 3)) * x * x + 1
         : x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
                 : 0;
}

/// One axis of a Resize. It computes in floats, as ONNX Runtime does, so that ties fall alike.
struct Stretch {
  Index from = 0;
  Index to = 0;
  float scale = 1;

  float source(const std::string& mode, Index place) const {
    const auto x = static_cast<float>(place);
    if (mode == "asymmetric") return x / scale;
    if (mode == "align_corners") return to == 1 ? 0 : x * (from - 1) / (to - 1);
    if (mode == "tf_half_pixel_for_nn") return (x + 0.5F) / scale;
    if (mode == "pytorch_half_pixel" && to == 1) return 0;
    const float offset =
        mode == "half_pixel_symmetric" ? from / 2.0F * (1 - to / (scale * from)) : 0;
    return offset + (x + 0.5F) / scale - 0.5F;
  }
};

std::vector<Stretch> read_stretches(const Call& call) {
  const Shape& shape = call[0].shape();
  Shape axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  axes = call.node.get_ints("axes", axes);
  const std::size_t scales_input = call.opset() < 11 ? 1 : 2;
  const auto* listed = call.node.get<std::vector<float>>("scales");
  std::vector<double> scales = listed ? std::vector<double>(listed->begin(), listed->end())
                               : call.has(scales_input) ? to_doubles(call[scales_input])
                                                        : std::vector<double>();
  const Shape sizes = call.list(3, "sizes");
  if (std::max(scales.size(), sizes.size()) != axes.size())
    refuse("it has {} scales and {} sizes for {} axes", scales.size(), sizes.size(), axes.size());
  for (std::int64_t& axis : axes) axis = resolve(axis, std::ssize(shape));
  const bool is_sized = sizes.size() == axes.size();
  scales.resize(axes.size());
  for (std::size_t i = 0; is_sized && i < axes.size(); ++i)
    scales[i] = shape[axes[i]] > 0 ? static_cast<float>(sizes[i]) / shape[axes[i]] : 1;
  const std::string policy = is_sized && !axes.empty()
                                 ? call.node.get_string("keep_aspect_ratio_policy", "stretch")
                                 : "stretch";
  if (policy != "stretch")
    scales.assign(axes.size(),
                  policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));

  std::vector<Stretch> all;
  for (const Index size : shape) all.push_back({size, size});
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Stretch& axis = all[axes[i]];
    axis.scale = static_cast<float>(scales[i]);
    const float length = axis.scale * axis.from;
    if (!(axis.scale > 0 && length < 0x1p26F))
      refuse("it scales axis {} by {}", axes[i], axis.scale);
    axis.to = policy != "stretch"         ? std::lround(length)
              : is_sized && axis.from > 0 ? sizes[i]
                                          : static_cast<Index>(length);
  }
  return all;
}

Index nearest_place(const std::string& rounding, float x, float scale) {
  if (rounding == "ceil" || (rounding.empty() && scale < 1))
    return static_cast<Index>(std::ceil(x));
  if (rounding == "floor" || rounding.empty()) return static_cast<Index>(std::floor(x));
  return static_cast<Index>(rounding == "round_prefer_ceil" ? std::floor(x + 0.5F)
                                                            : std::ceil(x - 0.5F));
}

Taps filter_taps(const Call& call, const Stretch& axis, const std::string& coordinates) {
  const bool is_cubic = call.node.get_string("mode", "") == "cubic";
  const float a = call.node.get_float("cubic_coeff_a", -0.75F);
  const float sharpness = call.flag("antialias") ? std::min(axis.scale, 1.0F) : 1;
  const float reach = (is_cubic ? 2 : 1) / sharpness;
  const bool excludes = call.flag("exclude_outside");
  Taps taps(axis.to);
  for (Index place = 0; place < axis.to; ++place) {
    const float x = axis.source(coordinates, place);
    float total = 0;
    for (auto i = static_cast<Index>(std::floor(x - reach)) + 1; i < x + reach; ++i) {
      if (excludes && (i < 0 || i >= axis.from)) continue;
      const float distance = (i - x) * sharpness;
      total += taps[place]
                   .emplace_back(Tap{std::clamp<Index>(i, 0, axis.from - 1),
                                     is_cubic ? cubic_weight(distance, a) : 1 - std::abs(distance)})
                   .weight;
    }
    for (Tap& tap : taps[place]) tap.weight /= total;
  }
  return taps;
}

Tensor resize(Call& call) {
  const std::vector<Stretch> axes = read_stretches(call);
  if (std::ranges::equal(axes, axes, {}, &Stretch::from, &Stretch::to)) return call[0];
  const bool is_old = call.opset() < 11;
  const std::string coordinates =
      is_old ? "asymmetric" : call.node.get_string("coordinate_transformation_mode", "half_pixel");
  const std::string rounding =
      is_old ? "" : call.node.get_string("nearest_mode", "round_prefer_floor");
  Tensor x = call[0];
  for (Index i = std::ssize(axes) - 1; i >= 0; --i) {
    const Stretch& axis = axes[i];
    if (axis.scale == 1 && axis.from == axis.to) continue;
    if (call.node.get_string("mode", "nearest") != "nearest") {
      x = mix_along(call.context, x, i, filter_taps(call, axis, coordinates), Mix::weighted_sum);
      continue;
    }
    Shape places(axis.to);
    for (Index place = 0; place < axis.to; ++place)
      places[place] = std::clamp<Index>(
          nearest_place(rounding, axis.source(coordinates, place), axis.scale), 0, axis.from - 1);
    x = take(call.context, x, i, places);
  }
  return x;
}

std::optional<Declined> check_resize(const Node& node) {
  if (node.get_string("coordinate_transformation_mode", "") == "tf_crop_and_resize")
    return Declined{"it crops"};
  return node.get_string("mode", "nearest") == "nearest" ? std::nullopt : only_float32(node);
}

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

}  // namespace

Operators resize_operators() {
  return {
      {"Resize", 1, same_rank, resize, check_resize},
      {"Upsample", 1, same_rank, resize, check_resize},
      {"GridSample", 2, same_rank, grid_sample, only_float32},
  };
}

}  // namespace ferry::cpu::dense
