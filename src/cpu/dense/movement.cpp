// Operators that rearrange elements by their places alone.
#include "cpu/dense/operator.h"

namespace ferry::cpu::dense {
namespace {

constexpr Index largest_size = Index{1} << 40;

Tensor reshape_to(Call& call) {
  const Tensor& x = call[0];
  Shape shape = call.list(1, "shape");
  for (Index axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !call.flag("allowzero"))
      shape[axis] = x.shape()[resolve(axis, rank(x))];
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    // An empty batch leaves the size to be told from the other axes.
    const auto filled = [](Shape sizes) {
      std::erase(sizes, 0);
      return product(sizes);
    };
    *open = product(shape) > 0 ? count(x) / product(shape)
                               : filled(x.shape()) / std::max<Index>(filled(shape), 1);
  }
  return reshape(x, shape);
}

Form reshaped(const Node& node, std::size_t /*output*/) {
  Form form = form_of(node.input(0));
  form.rank = form_of(node.input(1)).length;
  const auto shape = node.input(1)->integers();
  if (shape && shape->size() == 1 && shape->front() > 0) form.length = shape->front();
  return form;
}

Tensor flatten(Call& call) {
  const Shape& shape = call[0].shape();
  const Index axis = call.node.get_int("axis", 1) == rank(call[0]) ? rank(call[0]) : call.axis(1);
  return reshape(call[0], {product(shape, 0, axis), product(shape, axis)});
}

Tensor squeeze(Call& call) {
  Shape shape = call[0].shape();
  const Shape axes = call.list(1, "axes");
  for (const std::int64_t axis : axes) {
    std::int64_t& size = shape[resolve(axis, rank(call[0]))];
    if (size != 1 && size != -1) refuse("axis {} of {} is not 1", axis, describe(call[0]));
    size = -1;
  }
  std::erase(shape, axes.empty() ? 1 : -1);
  return reshape(call[0], shape);
}

Tensor unsqueeze(Call& call) {
  Shape axes = call.list(1, "axes");
  Shape shape = call[0].shape();
  for (std::int64_t& axis : axes) axis = resolve(axis, rank(call[0]) + std::ssize(axes));
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) refuse("its axes {} repeat", describe(axes));
  for (const Index axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(call[0], shape);
}

template <int Sign>
Form with_axes(const Node& node, std::size_t /*output*/) {
  Form form = form_of(node.input(0));
  const std::optional<Index> axes = list_length(node, 1, "axes");
  form.rank = form.rank && axes > 0 ? std::optional(*form.rank + Sign * *axes) : std::nullopt;
  return form;
}

Tensor transposed(Call& call) {
  Shape backwards(rank(call[0]));
  std::iota(backwards.rbegin(), backwards.rend(), 0);
  return permute(call.context, call[0], call.node.get_ints("perm", backwards));
}

/// The first place of a slice, and its length.
std::pair<Index, Index> cut(Index start, Index end, Index step, Index size) {
  if (step == 0) refuse("its step is 0");
  const auto within = [&](Index place, Index least, Index most) {
    return std::max(least, std::min(place < 0 ? place + size : place, most));
  };
  start = within(start, 0, size - (step < 0));
  end = within(end, -(step < 0), size - (step < 0));
  const Index span = step > 0 ? end - start : start - end;
  return {start,
          span > 0 && size > 0 ? divide_up(span, std::abs(std::clamp(step, -size, size))) : 0};
}

Tensor sliced(Call& call) {
  const Shape starts = call.list(1, "starts");
  const Shape ends = call.list(2, "ends");
  Shape axes(starts.size());
  std::iota(axes.begin(), axes.end(), 0);
  axes = call.list(3, "axes", axes);
  const Shape steps = call.list(4, "steps", Shape(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    refuse("its starts, ends, axes and steps differ in length");
  Shape shape = call[0].shape();
  Shape strides = strides_of(shape);
  Index offset = 0;
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const Index axis = resolve(axes[i], std::ssize(shape));
    const auto [first, length] = cut(starts[i], ends[i], steps[i], shape[axis]);
    offset += first * strides[axis];
    shape[axis] = length;
    if (length > 1) strides[axis] *= steps[i];
  }
  return strided(call.context, call[0], shape, strides, offset);
}

Form slice_form(const Node& node, std::size_t /*output*/) {
  Form form = form_of(node.input(0));
  const auto starts = node.ints_from("starts", 1);
  const auto ends = node.ints_from("ends", 2);
  const auto steps = node.ints_from("steps", 4, {1});
  const auto is_one = [](const std::optional<Shape>& list) { return list && list->size() == 1; };
  const bool is_known = form.length && is_one(starts) && is_one(ends) && is_one(steps);
  form.length =
      is_known
          ? std::optional(cut(starts->front(), ends->front(), steps->front(), *form.length).second)
          : std::nullopt;
  return form;
}

Tensor split(Call& call) {
  const Index axis = call.axis(0);
  const Index size = call[0].shape()[axis];
  const Index parts = std::ssize(call.node.outputs());
  Shape even(parts, divide_up(size, parts));
  if (call.node.attribute("num_outputs")) even.back() = size - (parts - 1) * even[0];
  const Shape lengths = call.list(1, "split", even);
  Index first = 0;
  for (const Index length : lengths) {
    call.more_outputs.push_back(slice(call.context, call[0], axis, first, length));
    first += length;
  }
  if (first != size || std::ssize(lengths) != parts)
    refuse("{} parts of {} do not make up axis {} of {}", parts, describe(lengths), axis,
           describe(call[0]));
  Tensor head = call.more_outputs.front();
  call.more_outputs.erase(call.more_outputs.begin());
  return head;
}

Tensor joined(Call& call) {
  std::vector<Tensor> parts;
  parts.reserve(call.inputs.size());
  for (std::size_t i = 0; i < call.inputs.size(); ++i) parts.push_back(call[i]);
  return concat(call.context, parts, call.axis(0));
}

Form joined_form(const Node& node, std::size_t /*output*/) {
  Form result{node.input(0)->type(), std::nullopt, 0};
  for (const Value* input : node.inputs()) {
    const Form form = form_of(input);
    if (form.rank) result.rank = form.rank;
    result.length =
        result.length && form.length ? std::optional(*result.length + *form.length) : std::nullopt;
  }
  return result;
}

Tensor expand(Call& call) {
  const Shape shape = broadcast_shape(call[0].shape(), call.list(1, "shape"));
  return shape == call[0].shape()
             ? call[0]
             : strided(call.context, call[0], shape, broadcast_strides(call[0].shape(), shape));
}

Form expanded(const Node& node, std::size_t /*output*/) {
  const Form form = form_of(node.input(0));
  const std::optional<Index> length = form_of(node.input(1)).length;
  return {form.type, form.rank && length ? std::max(form.rank, length) : std::nullopt};
}

Tensor tile(Call& call) {
  const Shape repeats = call.list(1, "repeats");
  if (std::ssize(repeats) != rank(call[0]))
    refuse("its repeats {} do not suit {}", describe(repeats), describe(call[0]));
  const Shape own = strides_of(call[0].shape());
  Shape shape, strides, result;
  for (std::size_t axis = 0; axis < own.size(); ++axis) {
    shape.insert(shape.end(), {repeats[axis], call[0].shape()[axis]});
    strides.insert(strides.end(), {0, own[axis]});
    result.push_back(times(repeats[axis], shape.back()));
  }
  return reshape(strided(call.context, call[0], shape, strides), result);
}

/// The place that a padded one copies, or -1 for the constant.
Index padded_source(const std::string& mode, Index place, Index size) {
  if (place >= 0 && place < size) return place;
  if (mode == "constant") return -1;
  if (size == 0) refuse("it cannot pad an empty axis in the mode {}", mode);
  if (mode == "edge") return std::clamp<Index>(place, 0, size - 1);
  if (mode == "wrap") return (place % size + size) % size;
  if (mode != "reflect") refuse("its mode is \"{}\"", mode);
  const Index period = std::max<Index>(2 * size - 2, 1);
  return std::min(std::abs(place) % period, period - std::abs(place) % period);
}

Tensor pad(Call& call) {
  Tensor x = call[0];
  const Shape pads = call.list(1, "pads");
  Shape axes(rank(x));
  std::iota(axes.begin(), axes.end(), 0);
  axes = call.list(3, "axes", axes);
  if (pads.size() != 2 * axes.size())
    refuse("its pads {} do not suit {}", describe(pads), describe(x));
  const Tensor fill = call.has(2) && call[2].size() > 0
                          ? cast(call.context, call[2], x.type())
                          : scalar(call.context, call.node.get_float("value", 0), x.type());
  const std::string mode = call.node.get_string("mode", "constant");
  for (std::size_t i = axes.size(); i-- > 0;) {
    const Index axis = resolve(axes[i], rank(x));
    const Index before = std::clamp<Index>(pads[i], -largest_size, largest_size);
    const Index after = std::clamp<Index>(pads[axes.size() + i], -largest_size, largest_size);
    if (before == 0 && after == 0) continue;
    // A negative pad crops, before anything is mirrored.
    const Index first = std::max<Index>(-before, 0);
    const Index kept = x.shape()[axis] - first - std::max<Index>(-after, 0);
    Tensor places = call.context.make(ElementType::int64, {x.shape()[axis] + before + after});
    for (Index place = 0; place < count(places); ++place) {
      const Index source = padded_source(mode, place - before - first, std::max<Index>(kept, 0));
      data<std::int64_t>(places)[place] = source < 0 ? -1 : source + first;
    }
    x = take(call.context, x, axis, integers(call.context, places), &fill);
  }
  return x;
}

Index block_size(const Call& call) {
  const Index size = call.node.get_int("blocksize", 0);
  if (size < 1 || size > 1 << 16) refuse("its blocksize is {}", size);
  return size;
}

Tensor depth_to_space(Call& call) {
  const Shape& s = call.with_rank(0, 4, 4).shape();
  const Index b = block_size(call);
  const Index c = s[1] / (b * b);
  const Tensor moved =
      call.node.get_string("mode", "DCR") == "DCR"
          ? permute(call.context, reshape(call[0], {s[0], b, b, c, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : permute(call.context, reshape(call[0], {s[0], c, b, b, s[2], s[3]}),
                    {0, 1, 4, 2, 5, 3});
  return reshape(moved, {s[0], c, s[2] * b, s[3] * b});
}

Tensor space_to_depth(Call& call) {
  const Shape& s = call.with_rank(0, 4, 4).shape();
  const Index b = block_size(call);
  const Tensor moved = permute(
      call.context, reshape(call[0], {s[0], s[1], s[2] / b, b, s[3] / b, b}), {0, 3, 5, 1, 2, 4});
  return reshape(moved, {s[0], times(s[1], b * b), s[2] / b, s[3] / b});
}

Tensor triangle(Call& call) {
  const Tensor& x = call.with_rank(0, 2, INT32_MAX);
  const Index rows = x.shape().end()[-2];
  const Index columns = x.shape().back();
  const auto k = static_cast<Index>(call.has(1) ? std::clamp(call.number(1), -0x1p60, 0x1p60) : 0);
  const bool is_upper = call.flag("upper", true);
  const Index size = width(x);
  Tensor y = call.context.zeros(x.type(), x.shape());
  for (Index row = 0; row * columns < count(x); ++row) {
    const Index edge = std::clamp<Index>(row % rows + k + !is_upper, 0, columns);
    const Index first = (row * columns + (is_upper ? edge : 0)) * size;
    std::copy_n(data<std::byte>(x) + first, (is_upper ? columns - edge : edge) * size,
                data<std::byte>(y) + first);
  }
  return y;
}

Tensor same(Call& call) { return call[0]; }

std::optional<Declined> check_dropout(const Node& node) {
  if (!node.input(2) || node.input(2)->integers() == Shape{0}) return std::nullopt;
  return Declined{"it may be in training mode"};
}

}  // namespace

Operators movement_operators() {
  return {
      {"Identity", 1, like_input, same},
      {"Dropout", 1, like_input, same, check_dropout},
      {"Reshape", 2, reshaped, reshape_to},
      {"Flatten", 1, [](const Node& node, std::size_t) { return Form{node.input(0)->type(), 2}; },
       flatten},
      {"Squeeze", 1, with_axes<-1>, squeeze},
      {"Unsqueeze", 1, with_axes<1>, unsqueeze},
      {"Transpose", 1, like_input, transposed},
      {"Slice", 1, slice_form, sliced},
      {"Split", 1, same_rank, split, nullptr, SIZE_MAX},
      {"Concat", 1, joined_form, joined},
      {"Expand", 2, expanded, expand},
      {"Tile", 2, same_rank, tile},
      {"Pad", 1, same_rank, pad},
      {"DepthToSpace", 1, same_rank, depth_to_space},
      {"SpaceToDepth", 1, same_rank, space_to_depth},
      {"Trilu", 1, same_rank, triangle},
  };
}

}  // namespace ferry::cpu::dense
