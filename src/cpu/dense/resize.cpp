#include <cmath>

#include "base/elements.h"
#include "cpu/dense/operator.h"
#include "cpu/dense/taps.h"

namespace ferry::cpu::dense {
namespace {

constexpr const char* cropping = "tf_crop_and_resize";

bool crops(const Node& node) {
  return node.get_string("coordinate_transformation_mode", "") == cropping;
}

/// One axis of a Resize. It computes in floats, as ONNX Runtime does, so that ties fall alike.
struct Stretch {
  Index from = 0;
  Index to = 0;
  float scale = 1;
  float start = 0;  ///< With `end`, the share of the axis that a crop keeps.
  float end = 1;

  bool changes_nothing() const { return from == to && start == 0 && end == 1; }

  float source(const std::string& mode, Index place) const {
    const auto x = static_cast<float>(place);
    if (mode == cropping) {
      return to == 1 ? 0.5F * (start + end) * (from - 1)
                     : start * (from - 1) + x * (end - start) * (from - 1) / (to - 1);
    }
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

  const std::vector<double> box = crops(call.node) ? to_doubles(call[1]) : std::vector<double>();
  const auto is_near = [](double share) { return std::abs(share) < 16; };
  if (crops(call.node) && (box.size() != 2 * axes.size() || !std::ranges::all_of(box, is_near)))
    refuse("its roi is not a start and an end for each of {} axes", axes.size());

  std::vector<Stretch> all;
  for (const Index size : shape) all.push_back({size, size});
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Stretch& axis = all[axes[i]];
    axis.scale = static_cast<float>(scales[i]);
    if (!box.empty()) std::tie(axis.start, axis.end) = std::pair(box[i], box[axes.size() + i]);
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

/// Where a crop passes the input's edge.
Tensor filled_outside(const Call& call, Tensor y, const std::vector<Stretch>& axes) {
  const Tensor fill = scalar(call.context, call.node.get_float("extrapolation_value", 0), y.type());
  for (Index i = 0; i < std::ssize(axes); ++i) {
    if (axes[i].changes_nothing()) continue;
    Shape places(axes[i].to);
    for (Index place = 0; place < axes[i].to; ++place) {
      const float source = axes[i].source(cropping, place);
      places[place] = source < 0 || source > axes[i].from - 1 ? -1 : place;
    }
    y = take(call.context, y, i, places, &fill);
  }
  return y;
}

Tensor resize(Call& call) {
  const std::vector<Stretch> axes = read_stretches(call);
  if (std::ranges::all_of(axes, &Stretch::changes_nothing)) return call[0];
  const bool is_old = call.opset() < 11;
  const std::string coordinates =
      is_old ? "asymmetric" : call.node.get_string("coordinate_transformation_mode", "half_pixel");
  const std::string rounding =
      is_old ? "" : call.node.get_string("nearest_mode", "round_prefer_floor");
  Tensor x = call[0];
  for (Index i = std::ssize(axes) - 1; i >= 0; --i) {
    const Stretch& axis = axes[i];
    if (axis.scale == 1 && axis.changes_nothing()) continue;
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
  return crops(call.node) ? filled_outside(call, std::move(x), axes) : x;
}

std::optional<Declined> check_resize(const Node& node) {
  // ONNX and ONNX Runtime differ on the size of its result.
  const Value* scales = node.input(2);
  if (crops(node) && scales && !(scales->constant() && scales->constant()->size() == 0))
    return Declined{"it crops, and has scales in place of sizes"};
  return node.get_string("mode", "nearest") == "nearest" ? std::nullopt : only_float32(node);
}

}  // namespace

Operators resize_operators() {
  return {
      {"Resize", 1, same_rank, resize, check_resize},
      {"Upsample", 1, same_rank, resize, check_resize},

  };
}

}  // namespace ferry::cpu::dense
