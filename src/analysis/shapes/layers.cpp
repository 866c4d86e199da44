// Convolutions, pools, resizing and matrix products.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/onnx/standard.h"
#include "analysis/shapes/operators.h"

namespace ferry::analysis {
namespace {

/// How a kernel moves along one axis.
struct Window {
  Dim extent;  ///< With its dilation.
  Dim stride, before, after;
  bool is_dilated = false;
  bool pads_itself = false;
};

Window window_of(const Node& node, std::int64_t axis, std::int64_t count) {
  const auto item = [&](std::string_view name, std::int64_t index, std::int64_t size,
                        Dim fallback) {
    const auto* list = node.get<Ints>(name);
    if (!list || list->empty()) return fallback;
    return std::ssize(*list) == size ? Dim((*list)[index]) : Dim();
  };
  const Dim from_weight = node.input(1) ? node.input(1)->dim(axis + 2) : Dim();
  const Dim dilation = item("dilations", axis, count, 1);
  const std::string mode = node.get_string("auto_pad", "NOTSET");
  return {(item("kernel_shape", axis, count, from_weight) - 1) * dilation + 1,
          item("strides", axis, count, 1),
          mode == "VALID" ? 0 : item("pads", axis, 2 * count, 0),
          mode == "VALID" ? 0 : item("pads", axis + count, 2 * count, 0),
          dilation != 1,
          mode.starts_with("SAME")};
}

Dim slid_size(const Node& node, const Dim& size, const Window& window) {
  const bool rounds_up = node.get_int("ceil_mode", 0) != 0;
  if (window.pads_itself) {
    return window.is_dilated || rounds_up ? Dim() : ceil_divide(size, window.stride);
  }
  const Dim room = size + window.before + window.after - window.extent;
  if (room.is_number() && !room.is_at_least(0)) return {};
  if (!rounds_up) return floor_divide(room, window.stride) + 1;
  // Opsets and runtimes disagree on a last window that starts in the padding.
  const Dim steps = ceil_divide(room, window.stride);
  const bool starts_inside = (window.extent - window.after - window.stride).is_at_least(0) ||
                             (size + window.before - steps * window.stride).is_at_least(1);
  return starts_inside ? steps + 1 : Dim();
}

template <typename Size>
Facts spatial(const Node& node, const Dim& channels, Size size_of) {
  const Value& input = *node.input(0);
  const std::int64_t rank =
      input.rank().value_or(node.input(1) ? node.input(1)->rank().value_or(0) : 0);
  if (rank < 3) return {input.type()};
  Dims dims = {input.dim(0), channels};
  for (std::int64_t axis = 0; axis < rank - 2; ++axis) {
    dims.push_back(size_of(axis, input.dim(axis + 2), window_of(node, axis, rank - 2)));
  }
  return {input.type(), std::move(dims)};
}

Facts conv_or_pool(const Node& node) {
  return spatial(node, node.input(1) ? node.input(1)->dim(0) : node.input(0)->dim(1),
                 [&](std::int64_t, const Dim& size, const Window& window) {
                   return slid_size(node, size, window);
                 });
}

Facts conv_transpose(const Node& node) {
  const Ints extra = node.get_ints("output_padding");
  return spatial(node, node.input(1)->dim(1) * node.get_int("group", 1),
                 [&](std::int64_t axis, const Dim& size, const Window& window) {
                   if (window.pads_itself || node.attribute("output_shape")) return Dim();
                   return (size - 1) * window.stride + window.extent - window.before -
                          window.after + (axis < std::ssize(extra) ? extra[axis] : 0);
                 });
}

Dim scaled(const Dim& size, float scale) {
  if (scale == 1) return size;
  if (!(scale >= 0x1p-16F && scale <= 0x1p16F)) return {};
  if (const auto number = size.number()) {
    // Only where rounding in single and in double precision agree.
    const double exact = std::floor(static_cast<double>(*number) * scale);
    const bool is_plain =
        exact < 0x1p24 && exact == std::floor(static_cast<float>(*number) * scale);
    return is_plain ? Dim(static_cast<std::int64_t>(exact)) : Dim();
  }
  const float sixteenths = scale * 16;
  if (sixteenths != std::floor(sixteenths)) return {};
  return floor_divide(size * static_cast<std::int64_t>(sixteenths), 16);
}

Facts resize(const Node& node) {
  Facts facts{node.input(0)->type(), node.input(0)->shape()};
  if (!facts.shape) return facts;
  Ints all(facts.shape->size());
  std::iota(all.begin(), all.end(), 0);
  const auto axes = normalized_axes(node.get_ints("axes", all), all.size());
  if (!axes) return {facts.type};

  const Tensor* scales = node.constant_input(node.inputs().size() == 2 ? 1 : 2);
  const bool by_scales =
      scales && scales->type() == ElementType::float32 && scales->size() == axes->size() &&
      node.get_string("coordinate_transformation_mode", "") != "tf_crop_and_resize";
  const auto sizes = list_of(node.input(3));
  const bool by_sizes = sizes && sizes->size() == axes->size() &&
                        node.get_string("keep_aspect_ratio_policy", "stretch") == "stretch";
  for (std::size_t i = 0; i < axes->size(); ++i) {
    Dim& size = (*facts.shape)[(*axes)[i]];
    size = by_scales ? scaled(size, scales->values<float>()[i]) : by_sizes ? (*sizes)[i] : Dim();
  }
  return facts;
}

Facts matmul(const Node& node) {
  const Value& a = *node.input(0);
  const Value& b = *node.input(1);
  if (a.rank() < 1 || b.rank() < 1) return {a.type()};
  const auto batch = [](const Dims& dims) {
    return Dims(dims.begin(), dims.end() - std::min<std::int64_t>(2, std::ssize(dims)));
  };
  Dims dims = broadcast_shapes(batch(*a.shape()), batch(*b.shape()));
  if (a.rank() > 1) dims.push_back(a.dim(-2));
  if (b.rank() > 1) dims.push_back(b.dim(-1));
  return {a.type(), std::move(dims)};
}

/// ONNX's inference gives a letter the first size that it meets, though a 1 there may broadcast.
Facts einsum(const Node& node) {
  Facts facts = infer_by_schema(node)[0];
  if (facts.shape && node.inputs().size() > 1) {
    std::ranges::replace_if(
        *facts.shape, [](const Dim& dim) { return !dim.is_at_least(2); }, Dim());
  }
  return facts;
}

Facts reduce_prod(const Node& node) {
  Facts facts = infer_by_schema(node)[0];
  if (const auto& factors = node.input(0)->facts().elements)
    facts.elements = Dims{product(*factors)};
  return facts;
}

}  // namespace

Inferences layer_inferences() {
  return {
      {"Conv", conv_or_pool},
      {"ConvTranspose", conv_transpose},
      {"MaxPool", conv_or_pool},
      {"LpPool", conv_or_pool},
      {"AveragePool", conv_or_pool},
      {"GroupNormalization",
       [](const Node& node) { return Facts{node.input(0)->type(), node.input(0)->shape()}; }},
      {"Resize", resize},
      {"MatMul", matmul},
      {"Einsum", einsum},
      {"ReduceProd", reduce_prod},
  };
}

}  // namespace ferry::analysis
