// Convolutions and pools in the forms that the layers decline, with any number of axes.
#include <cmath>

#include "cpu/dense/integer_products.h"
#include "cpu/dense/operator.h"
#include "cpu/dense/taps.h"

namespace ferry::cpu::dense {
namespace {

Shape stated(const Node& node, const char* name, std::size_t length, Index least) {
  constexpr Index largest = 1 << 20;
  Shape list = node.get_ints(name, Shape(length, least));
  if (list.size() != length ||
      std::ranges::any_of(list, [&](Index each) { return each < least || each > largest; })) {
    refuse("its {} are {}, expected {} numbers from {} to {}", name, describe(list), length, least,
           largest);
  }
  return list;
}

std::vector<Axis> read_axes(const Node& node, const Shape& kernel) {
  const std::size_t axes = kernel.size();
  const Shape strides = stated(node, "strides", axes, 1);
  const Shape dilations = stated(node, "dilations", axes, 1);
  const Shape pads = stated(node, "pads", 2 * axes, 0);
  if (node.get_ints("kernel_shape", kernel) != kernel || std::ranges::count(kernel, 0) > 0)
    refuse("its kernel_shape disagrees with its weights, which have {}", describe(kernel));
  std::vector<Axis> all;
  all.reserve(axes);
  for (std::size_t i = 0; i < axes; ++i)
    all.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[axes + i]});
  return all;
}

std::string padding_of(const Node& node) { return node.get_string("auto_pad", "NOTSET"); }

/// Also works out the padding that `auto_pad` asks for.
Index output_size(const Node& node, Axis& axis, Index size) {
  if (padding_of(node) == "VALID") axis.pad_begin = axis.pad_end = 0;
  if (padding_of(node).starts_with("SAME")) {
    const Index total =
        std::max<Index>((divide_up(size, axis.stride) - 1) * axis.stride + axis.extent() - size, 0);
    axis.pad_begin = (total + (padding_of(node) == "SAME_LOWER")) / 2;
    axis.pad_end = total - axis.pad_begin;
  }
  Index room = size + axis.pad_begin + axis.pad_end - axis.extent();
  const bool rounds_up =  // As in WindowRule.
      node.get_int("ceil_mode", 0) != 0 || (node.op().ends_with("Pool") && room < 0 && size > 0);
  if (rounds_up) room += axis.stride - 1;
  if (room < 0)
    refuse("an input of size {} is too small for a window of {}; give the model a larger input",
           size, axis.extent());
  const Index last = room / axis.stride;
  return rounds_up && axis.source(last, 0) >= size ? last : last + 1;
}

Shape kernel_of(const Call& call) {
  const Index axes = rank(call.with_rank(0, 3, INT32_MAX));
  return {call.with_rank(1, axes, axes).shape().begin() + 2, call[1].shape().end()};
}

Tensor with_bias(const Call& call, const Tensor& y) {
  if (!call.has(2)) return y;
  Shape shape(rank(y) - 1, 1);
  shape[0] = y.shape()[1];
  return binary(call.context, Binary::add, y, reshape(call[2], shape));
}

Index groups_of(const Call& call) {
  const Index groups = call.node.get_int("group", 1);
  const Shape& weights = call[1].shape();
  if (groups < 1 || weights[0] % groups != 0 ||
      call[0].shape()[1] !=
          (call.node.is("ConvTranspose") ? weights[0] : times(weights[1], groups))) {
    refuse("its weights {} in {} groups do not suit its input {}", describe(call[1]), groups,
           describe(call[0]));
  }
  return groups;
}

/// im2col, and one product for each group.
Tensor convolve(Call& call) {
  const Context& context = call.context;
  const Shape kernel = kernel_of(call);
  std::vector<Axis> axes = read_axes(call.node, kernel);
  const Index groups = groups_of(call);
  const bool is_integer = call.node.is("ConvInteger");
  Tensor x = is_integer ? centred(call, 0, 2, 0) : call[0];
  const Tensor zero = scalar(context, 0, x.type());
  Shape result{x.shape()[0], call[1].shape()[0]};
  for (Index i = 0; i < std::ssize(axes); ++i) {
    const Index size = x.shape()[2 + i];
    result.push_back(output_size(call.node, axes[i], size));
    Shape places(axes[i].pad_begin + size + axes[i].pad_end, -1);
    std::iota(places.begin() + axes[i].pad_begin, places.end() - axes[i].pad_end, 0);
    if (std::ssize(places) > size) x = take(context, x, 2 + i, places, &zero);
  }
  const Shape own = strides_of(x.shape());
  Shape shape{x.shape()[0], x.shape()[1]};
  shape.insert(shape.end(), kernel.begin(), kernel.end());
  shape.insert(shape.end(), result.begin() + 2, result.end());
  Shape strides{own[0], own[1]};
  for (const auto step : {&Axis::dilation, &Axis::stride}) {
    for (std::size_t i = 0; i < axes.size(); ++i)
      strides.push_back(times(own[2 + i], axes[i].*step));
  }
  const Index depth = product(call[1].shape(), 1);
  const Tensor columns =
      reshape(strided(context, x, shape, strides), {result[0], groups, depth, product(result, 2)});
  const Tensor weights = reshape(is_integer ? centred(call, 1, 3, rank(x) - 1) : call[1],
                                 {groups, result[1] / groups, depth});
  if (is_integer) return reshape(integer_matmul(context, weights, columns), result);
  return with_bias(call, reshape(matmul(context, weights, columns), result));
}

/// One product gives what each pixel adds at each tap, and col2im then sums those.
Tensor convolve_transposed(Call& call) {
  const Context& context = call.context;
  const Shape kernel = kernel_of(call);
  std::vector<Axis> axes = read_axes(call.node, kernel);
  const Index groups = groups_of(call);
  const Shape& input = call.with_rank(0, 3, 5).shape();
  const Shape extra = stated(call.node, "output_padding", axes.size(), 0);
  const bool is_sized = call.node.attribute("output_shape") != nullptr;
  const Shape wanted = stated(call.node, "output_shape", axes.size(), 1);
  Shape result{input[0], call[1].shape()[1] * groups};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Axis& axis = axes[i];
    const Index whole = times(input[2 + i] - 1, axis.stride) + axis.extent() + extra[i];
    result.push_back(is_sized ? wanted[i]
                     : padding_of(call.node).starts_with("SAME")
                         ? std::min(whole, input[2 + i] * axis.stride)
                         : whole - axis.pad_begin - axis.pad_end);
    if (is_sized || padding_of(call.node).starts_with("SAME"))
      axis.pad_begin =
          (std::max<Index>(whole - result.back(), 0) + (padding_of(call.node) != "SAME_UPPER")) / 2;
  }
  Tensor y = context.zeros(ElementType::float32, result);
  const Index pixels = product(input, 2);
  const Tensor weights =
      permute(context, reshape(call[1], {groups, input[1] / groups, product(call[1].shape(), 1)}),
              {0, 2, 1});
  const Tensor columns =
      matmul(context, weights, reshape(call[0], {input[0], groups, input[1] / groups, pixels}));

  Shape from(input.begin() + 2, input.end());
  Shape to(result.begin() + 2, result.end());
  from.insert(from.begin(), 3 - axes.size(), 1);
  to.insert(to.begin(), 3 - axes.size(), 1);
  axes.insert(axes.begin(), 3 - axes.size(), Axis{});
  const Index taps = product(kernel);
  context.for_ranges(result[0] * result[1], y.size() > 0 ? taps * pixels : 0, [&](Range planes) {
    for (Index row = planes.begin * taps * from[0] * from[1];
         row < planes.end * taps * from[0] * from[1]; ++row) {
      const Index tap = row / from[0] / from[1] % taps;
      const Index z =
          axes[0].source(row / from[1] % from[0], tap / axes[2].kernel / axes[1].kernel);
      const Index down = axes[1].source(row % from[1], tap / axes[2].kernel % axes[1].kernel);
      if (z < 0 || z >= to[0] || down < 0 || down >= to[1]) continue;
      float* sums = data(y) + ((row / from[0] / from[1] / taps * to[0] + z) * to[1] + down) * to[2];
      const float* terms = data(columns) + row * from[2];
      for (Index i = 0, x = axes[2].source(0, tap % axes[2].kernel); i < from[2] && x < to[2];
           ++i, x += axes[2].stride) {
        if (x >= 0) sums[x] += terms[i];
      }
    }
  });
  return with_bias(call, y);
}

Tensor pool(Call& call) {
  const bool is_max = call.node.is("MaxPool");
  Tensor x = cast(call.context, call.with_rank(0, 3, INT32_MAX), ElementType::float32);
  std::vector<Axis> axes = read_axes(call.node, stated(call.node, "kernel_shape", rank(x) - 2, 1));
  for (Index i = 0; i < std::ssize(axes); ++i) {
    Axis& axis = axes[i];
    const Index size = x.shape()[2 + i];
    Taps taps(output_size(call.node, axis, size));
    if (std::max(axis.pad_begin, axis.pad_end) >= axis.extent())
      refuse("its padding is as large as its window");
    for (Index place = 0; place < std::ssize(taps); ++place) {
      const Range inside = axis.taps_inside(place, size);
      Index counted = call.flag("count_include_pad") ? axis.kernel : inside.size();
      while (call.flag("ceil_mode") && counted > inside.size() &&
             axis.source(place, counted - 1) >= size + axis.pad_end)
        --counted;
      for (Index tap = inside.begin; tap < inside.end; ++tap)
        taps[place].push_back({axis.source(place, tap), 1.0F / counted});
    }
    x = mix_along(call.context, x, 2 + i, taps, is_max ? Mix::max : Mix::weighted_sum);
  }
  return cast(call.context, x, call[0].type());
}

/// The weights or the kernel give the rank back, where a Reshape has lost it.
Form windowed(const Node& node, std::size_t /*output*/) {
  const Shape kernel = node.get_ints("kernel_shape");
  return {node.is("ConvInteger") ? ElementType::int32 : node.input(0)->type(),
          !kernel.empty() ? 2 + std::ssize(kernel) : form_of(node.input(1)).rank};
}

std::optional<Declined> check_window(const Node& node) {
  const std::optional<Index> axes = windowed(node, 0).rank;
  if (axes > 2) read_axes(node, stated(node, "kernel_shape", *axes - 2, 1));
  // ONNX Runtime leaves the dilation out of the padding, and may crop.
  const Shape kernel = node.get_ints("kernel_shape");
  const Shape strides = node.get_ints("strides");
  const auto is_large = [](std::int64_t each) { return each > 1; };
  const bool skips = kernel.size() == strides.size() &&
                     !std::ranges::equal(strides, kernel, [&](auto stride, auto size) {
                       return stride <= size + (padding_of(node) == "SAME_UPPER");
                     });
  if (padding_of(node).starts_with("SAME") &&
      (skips || std::ranges::any_of(node.get_ints("dilations"), is_large))) {
    return Declined{"it has SAME padding with a dilation, or with a stride past its kernel"};
  }
  const bool takes_bytes = (node.is("MaxPool") || node.is("ConvInteger")) &&
                           node.input(0)->type() && bits_per_element(*node.input(0)->type()) == 8;
  return takes_bytes ? std::nullopt : only_float32(node);
}

}  // namespace

Tensor mix_along(const Context& context, const Tensor& x, Index axis, const Taps& taps, Mix mix) {
  Shape shape = x.shape();
  const Index length = std::exchange(shape[axis], std::ssize(taps));
  const Index inner = product(shape, axis + 1);
  Tensor y = context.make(ElementType::float32, shape);
  context.for_ranges(product(shape, 0, axis), 4 * shape[axis] * inner, [&](Range lines) {
    for (Index line = lines.begin; line < lines.end; ++line) {
      const float* start = data(x) + line * length * inner;
      float* to = data(y) + line * shape[axis] * inner;
      for (const std::vector<Tap>& own : taps) {
        std::fill_n(to, inner, mix == Mix::max ? -INFINITY : 0.0F);
        for (const auto [source, weight] : own) {
          const float* from = start + source * inner;
          if (mix == Mix::max) {
            for (Index i = 0; i < inner; ++i)
              to[i] = from[i] > to[i] || std::isnan(from[i]) ? from[i] : to[i];
          } else {
            for (Index i = 0; i < inner; ++i) to[i] += weight * from[i];
          }
        }
        to += inner;
      }
    }
  });
  return y;
}

Operators window_operators() {
  return {
      {"Conv", 2, windowed, convolve, check_window},
      {"ConvInteger", 2, windowed, convolve, check_window},
      {"ConvTranspose", 2, windowed, convolve_transposed, check_window},
      {"MaxPool", 1, windowed, pool, check_window},
      {"AveragePool", 1, windowed, pool, check_window},
  };
}

}  // namespace ferry::cpu::dense
