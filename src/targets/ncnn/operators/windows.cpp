// Convolutions and pools. One axis is run as two with a height of 1: ncnn's 1-D layers have no
// int8 form, and most are not vectorized.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "targets/ncnn/operators/quantization.h"

namespace ferry::ncnn {
namespace {

/// How a kernel moves along one axis.
struct Window {
  Dim size = 1, output = 1;
  std::int64_t kernel = 1, stride = 1, dilation = 1, before = 0, after = 0;

  std::int64_t extent() const { return (kernel - 1) * dilation + 1; }
  /// How far the last window reaches past the input.
  Dim overhang() const { return (output - 1) * stride + extent() - size; }

  void share(std::int64_t padding, bool more_before) {
    before = more_before ? padding - padding / 2 : padding / 2;
    after = padding - before;
  }
};

struct Windows {
  Window h, w;
  std::string auto_pad;

  std::array<Window*, 2> both() { return {&h, &w}; }
  bool pads_itself() const { return auto_pad.starts_with("SAME"); }
  bool is_lower() const { return auto_pad == "SAME_LOWER"; }
};

Windows windows_of(const Node& node, const Ints& kernel) {
  const std::size_t count = kernel.size();
  if (count < 1 || count > 2 || shape_of(*node.input(0)).size() != count + 2) {
    throw Unsupported(fmt::format("it slides along {} axes, and ferry lowers 1 or 2", count),
                      "write it as a sum of 2-D ones");
  }
  Windows windows{.auto_pad = node.get_string("auto_pad", "NOTSET")};
  const auto item = [&](std::string_view name, std::size_t index, std::int64_t otherwise) {
    const Ints list = node.get_ints(name);
    return index < list.size() ? list[index] : otherwise;
  };
  for (std::size_t i = 0; i < count; ++i) {
    const auto axis = static_cast<std::int64_t>(i + 2);
    Window& window = i + 1 == count ? windows.w : windows.h;
    window = {node.input(0)->dim(axis), shape_of(*node.output())[axis], kernel[i],
              item("strides", i, 1), item("dilations", i, 1)};
    if (windows.auto_pad != "NOTSET") continue;
    window.before = item("pads", i, 0);
    window.after = item("pads", count + i, 0);
  }
  return windows;
}

/// Turns SAME padding into numbers. False if it depends on a dynamic axis.
bool resolve_same(Windows& windows) {
  if (!windows.pads_itself()) return true;
  for (Window* window : windows.both()) {
    const auto padding = window->stride == 1 ? window->extent() - 1 : window->overhang().number();
    if (!padding) return false;
    window->share(std::max<std::int64_t>(*padding, 0), windows.is_lower());
  }
  return true;
}

/// The layer as far as convolution and deconvolution agree.
WeightedLayer weighted_layer(const Node& node, const Context& context, std::string type,
                             const Windows& windows, const Tensor& filters) {
  using namespace convolution;
  const Window& h = windows.h;
  const Window& w = windows.w;
  WeightedLayer layer{
      std::move(type),
      {kernel_w(w.kernel), kernel_h(h.kernel), dilation_w(w.dilation), dilation_h(h.dilation),
       stride_w(w.stride), stride_h(h.stride), pad_left(w.before), pad_top(h.before),
       pad_right(w.after), pad_bottom(h.after), has_bias(node.input(2) != nullptr),
       weight_count(static_cast<std::int64_t>(filters.size()))},
      filters,
      fixed(node.output()->dim(1), "the number of channels")};
  if (node.input(2)) layer.bias = floats_of(context.weights(node, 2, "bias"));
  if (const std::int64_t groups = node.get_int("group", 1); groups > 1) {
    layer.type += "DepthWise";
    layer.settings.push_back(group(groups));
  }
  return layer;
}

/// Runs the layer on each image of the batch, which as a rule is one.
Array convolve(const Array& x, const WeightedLayer& layer, const Windows& windows,
               const Context& context) {
  constexpr std::int64_t most_images = 16;
  const std::int64_t count = fixed(x.shape[0], "the size of its batch");
  if (count > most_images) {
    throw Unsupported(fmt::format("its batch is {}, and ncnn convolves one image", count),
                      "export the model with a batch of 1, or give --shape NAME:1,...");
  }
  const bool is_product = layer.type == "InnerProduct";
  const Dims from =
      is_product ? Dims{x.shape[1]} : Dims{x.shape[1], windows.h.size, windows.w.size};
  const Dims to =
      is_product ? Dims{layer.outputs} : Dims{layer.outputs, windows.h.output, windows.w.output};
  Dims shape = {1, layer.outputs, windows.h.output, windows.w.output};
  if (x.rank() == 3) shape.erase(shape.begin() + 2);
  Arrays results;
  for (std::int64_t i = 0; i < count; ++i) {
    results.push_back(add_weighted(layer, stored_as(slice(x, 0, i, 1), from), to, shape, context));
  }
  return concat(results, 0);
}

Ints kernel_of(const Tensor& filters) {
  const Shape& shape = filters.shape();
  return {shape.begin() + std::min<std::int64_t>(2, std::ssize(shape)), shape.end()};
}

WeightedLayer one_group(WeightedLayer layer, std::int64_t index, std::int64_t groups) {
  const auto count = static_cast<std::int64_t>(layer.filters.size()) / groups;
  const auto share_of = [&](std::span<const float> all) {
    const std::span<const float> own =
        all.subspan(all.size() / groups * index, all.size() / groups);
    return Floats(own.begin(), own.end());
  };
  layer.type = "Convolution";
  layer.filters = tensor_of(share_of(layer.filters.values<float>()));
  layer.bias = share_of(layer.bias);
  layer.outputs /= groups;
  layer.first_output = index * layer.outputs;
  std::erase_if(layer.settings, [](const Setting& setting) {
    return setting.key == convolution::group.number ||
           setting.key == convolution::weight_count.number;
  });
  layer.settings.push_back(convolution::weight_count(count));
  return layer;
}

Array conv(const Node& node, Context& context) {
  const Tensor filters = context.weights(node, 1, "weight");
  Windows windows = windows_of(node, kernel_of(filters));
  if (!resolve_same(windows)) {
    for (Window* window : windows.both()) {
      window->before = window->after =
          windows.is_lower() ? convolution::same_lower : convolution::same_upper;
    }
  }
  WeightedLayer layer = weighted_layer(node, context, "Convolution", windows, filters);
  const std::int64_t groups = node.get_int("group", 1);
  const auto is_point = [](const Window* w) {
    return w->size == 1 && w->kernel == 1 && w->before == 0 && w->after == 0;
  };
  if (groups == 1 && std::ranges::all_of(windows.both(), is_point)) {
    layer.type = "InnerProduct";
    layer.settings = {inner_product::has_bias(!layer.bias.empty()),
                      inner_product::weight_count(static_cast<std::int64_t>(filters.size()))};
  }
  layer.data = node.input(0);
  layer.weight = node.input(1);
  const Array x = context.input(node);
  const bool is_depthwise = groups == layer.outputs && x.shape[1] == groups;
  if (groups == 1 || is_depthwise || !is_int8(*layer.data, *layer.weight, context)) {
    return convolve(x, layer, windows, context);
  }
  // ncnn's grouped int8 has one scale for each group, and with AVX can leave its output unset.
  Arrays parts;
  const std::int64_t width = filters.shape()[1];
  for (std::int64_t i = 0; i < groups; ++i) {
    parts.push_back(
        convolve(slice(x, 1, i * width, width), one_group(layer, i, groups), windows, context));
  }
  return concat(parts, 1);
}

/// From [groups, inputs, outputs, kernel] to [groups, outputs, inputs, kernel].
Tensor by_output(const Tensor& filters, std::int64_t groups) {
  const std::int64_t inputs = filters.shape()[0] / groups;
  const std::int64_t outputs = filters.shape()[1];
  const Ints kernel = kernel_of(filters);
  const std::int64_t area = std::reduce(kernel.begin(), kernel.end(), 1L, std::multiplies());
  Tensor result(ElementType::float32, filters.shape());
  const float* from = filters.values<float>().data();
  float* to = result.values<float>().data();
  for (std::int64_t output = 0; output < groups * outputs; ++output) {
    for (std::int64_t i = 0; i < inputs; ++i) {
      const std::int64_t input = output / outputs * inputs + i;
      to = std::copy_n(from + (input * outputs + output % outputs) * area, area, to);
    }
  }
  return result;
}

Array conv_transpose(const Node& node, Context& context) {
  const Tensor filters = context.weights(node, 1, "weight");
  Windows windows = windows_of(node, kernel_of(filters));
  Ints extra = node.get_ints("output_padding");
  extra.insert(extra.begin(), 2 - std::min<std::size_t>(extra.size(), 2), 0);
  for (const int i : {0, 1}) {
    if (!windows.pads_itself() && !node.attribute("output_shape")) break;
    Window& w = *windows.both()[i];
    const Dim output = node.attribute("output_shape") ? w.output : w.size * w.stride;
    const Dim full = (w.size - 1) * w.stride + w.extent() + extra[i];
    const std::int64_t excess =
        fixed(full - (w.output.is_number() ? w.output : output), "its padding");
    w.share(std::max<std::int64_t>(excess, 0), windows.auto_pad != "SAME_UPPER");
    if (w.output.is_number()) extra[i] += std::max<std::int64_t>(-excess, 0);
  }
  WeightedLayer layer = weighted_layer(node, context, "Deconvolution", windows,
                                       by_output(filters, node.get_int("group", 1)));
  layer.settings.push_back(deconvolution::output_pad_bottom(extra[0]));
  layer.settings.push_back(deconvolution::output_pad_right(extra[1]));
  return convolve(context.input(node), layer, windows, context);
}

Array pad_plane(const Array& x, Window& h, Window& w, float value) {
  const Ints pads = {0, h.before, w.before, 0, h.after, w.after};
  h.before = h.after = w.before = w.after = 0;
  return pad(x, pads, padding::Type::constant, value);
}

/// Pooling has no dilation, so this takes the maximum of shifted slices, along each axis in turn.
Array dilated_max_pool(Array x, Windows windows) {
  x = pad_plane(x, windows.h, windows.w, std::numeric_limits<float>::lowest());
  for (const int axis : {1, 2}) {
    const Window& window = *windows.both()[axis - 1];
    const auto tap = [&](std::int64_t k) {
      const Dim span = x.shape[axis] - window.extent() + 1;
      return every_nth(slice(x, axis, k * window.dilation, span), axis, window.stride);
    };
    Array most = tap(0);
    for (std::int64_t k = 1; k < window.kernel; ++k)
      most = binary(binary_op::Type::max, most, tap(k));
    x = most;
  }
  return x;
}

Array pool(const Node& node, Context& context) {
  using enum pooling::PadMode;
  const bool is_max = node.is("MaxPool");
  const bool rounds_up = node.get_int("ceil_mode", 0) != 0;
  bool counts_padding = !is_max && node.get_int("count_include_pad", 0) != 0;
  Windows windows = windows_of(node, node.get_ints("kernel_shape"));
  Window& h = windows.h;
  Window& w = windows.w;
  Array x = context.input(node);
  x = reshape(x, {x.shape[0] * x.shape[1], h.size, w.size});

  pooling::PadMode mode = round_down;
  if (!resolve_same(windows)) {
    if (!is_max && !counts_padding) refuse_dynamic("its padding");
    mode = windows.is_lower() ? same_lower : same_upper;
  } else if (rounds_up) {
    // Rounding up is more padding at the end, which an average never counts.
    const std::array tails = {h.overhang() - h.before, w.overhang() - w.before};
    const std::array afters = {h.after, w.after};
    const bool starts_inside = h.extent() - h.after >= h.stride && w.extent() - w.after >= w.stride;
    if (std::exchange(counts_padding, false)) x = pad_plane(x, h, w, 0);
    for (const int i : {0, 1}) {
      if (tails[0].is_number() && tails[1].is_number()) {
        windows.both()[i]->after += std::max<std::int64_t>(fixed(tails[i], "") - afters[i], 0);
      } else if (starts_inside) {
        mode = round_up;
      } else {
        refuse_dynamic("whether its last window counts");
      }
    }
  }
  const Dims& shape = shape_of(*node.output());
  if (h.extent() != h.kernel || w.extent() != w.kernel) {
    if (!is_max) throw Unsupported("ncnn has no dilated average", "write it as a depthwise Conv");
    if (mode != round_down) refuse_dynamic("its padding");
    return reshape(dilated_max_pool(x, windows), shape);
  }
  return add_layer(
      "Pooling", {stored_as(x, x.shape)}, {x.shape[0], h.output, w.output}, shape,
      {pooling::type(is_max ? pooling::Type::max : pooling::Type::average),
       pooling::kernel_w(w.kernel), pooling::kernel_h(h.kernel), pooling::stride_w(w.stride),
       pooling::stride_h(h.stride), pooling::pad_left(w.before), pooling::pad_top(h.before),
       pooling::pad_right(w.after), pooling::pad_bottom(h.after), pooling::pad_mode(mode),
       pooling::counts_padding(counts_padding)});
}

Array global_pool(const Node& node, Context& context) {
  const Array x = context.input(node);
  Ints axes(std::max(x.rank() - 2, 0));
  std::iota(axes.begin(), axes.end(), 2);
  return reduce(node.is("GlobalMaxPool") ? reduction::Type::max : reduction::Type::mean, x, axes);
}

}  // namespace

Operators window_operators() {
  return {
      {"Conv", "Convolution or ConvolutionDepthWise, in 1-D and 2-D; InnerProduct on one pixel",
       conv},
      {"ConvTranspose", "Deconvolution or DeconvolutionDepthWise, in 1-D and 2-D", conv_transpose},
      {"MaxPool, AveragePool", "Pooling, in 1-D and 2-D; a dilated MaxPool is made of slices",
       pool},
      {"GlobalAveragePool, GlobalMaxPool", "Pooling", global_pool},
  };
}

}  // namespace ferry::ncnn
