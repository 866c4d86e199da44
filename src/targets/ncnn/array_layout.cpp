// Moving elements about, with layers that take at most four axes.
#include <algorithm>
#include <numeric>

#include "targets/ncnn/array.h"

namespace ferry::ncnn {
namespace {

Dims permuted(const Dims& dims, const Ints& permutation) {
  Dims result;
  for (const std::int64_t axis : permutation) result.push_back(dims[axis]);
  return result;
}

struct Transposition {
  Dims dims;
  Ints permutation;

  void remove(std::int64_t axis) {
    dims.erase(dims.begin() + axis);
    std::erase(permutation, axis);
    for (std::int64_t& other : permutation) other -= other > axis ? 1 : 0;
  }

  void remove_ones() {
    for (auto axis = std::ssize(dims); axis-- > 0;) {
      if (dims[axis] == 1) remove(axis);
    }
  }

  void merge_neighbours() {
    for (auto i = std::ssize(permutation) - 1; i > 0; --i) {
      const std::int64_t axis = permutation[i];
      if (permutation[i - 1] != axis - 1) continue;
      dims[axis - 1] = dims[axis - 1] * dims[axis];
      remove(axis);
    }
  }
};

Array permute_blob(const Array& array, const Transposition& move, const Dims& shape) {
  Ints each(move.permutation.size());
  std::iota(each.begin(), each.end(), 0);
  std::int64_t order = 0;
  for (; each != move.permutation; ++order) std::ranges::next_permutation(each);
  return add_layer("Permute", {stored_as(array, move.dims)}, permuted(move.dims, move.permutation),
                   shape, {permute::order(order)});
}

/// The shuffles that PyTorch spells as Reshape, Transpose and Reshape, where they fit the blob.
std::optional<Array> as_shuffle(const Array& array, const Transposition& move, const Dims& shape) {
  const Dims& stored = array.stored();
  const Dims& dims = move.dims;
  if (stored.size() != 3) return std::nullopt;
  if (move.permutation == Ints{1, 0, 2} && stored[0] == dims[0] * dims[1] && dims[0].is_number()) {
    return add_layer("ShuffleChannel", {array}, stored, shape,
                     {shuffle_channel::group(fixed(dims[0], "the group"))});
  }
  if (move.permutation == Ints{0, 3, 1, 4, 2} && dims[1] == dims[2] && dims[1].is_number() &&
      stored[1] == dims[3] && stored[2] == dims[4]) {
    return add_layer("PixelShuffle", {array}, {dims[0], dims[3] * dims[1], dims[4] * dims[1]},
                     shape, {blocks::size(fixed(dims[1], "the block"))});
  }
  if (move.permutation == Ints{0, 2, 4, 1, 3} && dims[2] == dims[4] && dims[2].is_number() &&
      stored == Dims{dims[0], dims[1] * dims[2], dims[3] * dims[2]}) {
    return add_layer("Reorg", {array}, {dims[0] * dims[2] * dims[2], dims[1], dims[3]}, shape,
                     {blocks::size(fixed(dims[2], "the block"))});
  }
  return std::nullopt;
}

/// A position as Crop takes it, from the front or from the back.
std::optional<std::int64_t> crop_position(const Dim& position, const Dim& size) {
  const auto number = position.is_number() ? position.number() : (position - size).number();
  return number == crop::unset ? std::nullopt : number;
}

/// The array as [c, h, w], with its `axis` as h or w.
AxisView view_in_plane(const Array& array, int axis) {
  const Dims& stored = array.stored();
  const Dim outer = product(part(array.shape, 0, axis));
  const Dim& size = array.shape[axis];
  if (stored.size() == 3 && stored[2] == size && stored[0] * stored[1] == outer) return {array, 2};
  const Dim inner = product(part(array.shape, axis + 1, array.rank()));
  return {stored_as(array, {outer, size, inner}), 1};
}

Array filled(Network& network, float value, const Dim& count) {
  Arrays inputs = {constant(network, tensor_of({value}))};
  const std::string sizes = size_expression({count, 1}, inputs);
  return add_layer("Interp", inputs, {1, 1, count}, {count},
                   {interp::type(interp::Type::nearest), interp::size_expression(sizes)});
}

}  // namespace

Array transpose(const Array& array, const Ints& permutation) {
  const Dims shape = permuted(array.shape, permutation);
  Transposition move{array.shape, permutation};
  move.remove_ones();
  if (std::ranges::is_sorted(move.permutation)) return reshape(array, shape);
  if (move.dims == array.stored()) return permute_blob(array, move, shape);
  move.merge_neighbours();
  if (const auto shuffled = as_shuffle(array, move, shape)) return *shuffled;
  if (move.dims.size() <= 4) return permute_blob(array, move, shape);

  // Brings the first misplaced axis forward, which takes four: [done, passed, axis, rest].
  Ints step(move.dims.size());
  std::iota(step.begin(), step.end(), 0);
  const auto [place, wanted] = std::ranges::mismatch(step, move.permutation);
  std::rotate(place, step.begin() + *wanted, step.begin() + *wanted + 1);
  Ints rest;
  for (const std::int64_t axis : move.permutation) {
    rest.push_back(std::ranges::find(step, axis) - step.begin());
  }
  return reshape(transpose(transpose(reshape(array, move.dims), step), rest), shape);
}

Array slice(const Array& array, int axis, const Dim& start, const Dim& end, const Dim& count) {
  const Dim& size = array.shape[axis];
  if (count == size) return array;
  const auto [input, place] = view_along(array, axis);
  const auto first = crop_position(start, size);
  const auto last = crop_position(end, size);
  Arrays inputs = {input};
  const Settings settings =
      first && last ? Settings{crop::starts({*first}), crop::ends({*last}), crop::axes({place})}
                    : Settings{crop::start_expression(size_expression({start}, inputs)),
                               crop::end_expression(size_expression({end}, inputs)),
                               crop::axis_expression(std::to_string(place))};
  return add_layer("Crop", inputs, replaced(input.stored(), place, count),
                   replaced(array.shape, axis, count), settings);
}

Array slice(const Array& array, int axis, const Dim& start, const Dim& count) {
  return slice(array, axis, start, start + count, count);
}

// Crop has no step, but a pool of one element has.
Array every_nth(const Array& array, int axis, std::int64_t step) {
  const Dim count = ceil_divide(array.shape[axis], step);
  if (count == array.shape[axis]) return array;
  const auto [input, place] = view_in_plane(array, axis);
  return add_layer(
      "Pooling", {input}, replaced(input.stored(), place, count),
      replaced(array.shape, axis, count),
      {pooling::type(pooling::Type::max), pooling::kernel_w(1),
       pooling::stride_w(place == 2 ? step : 1), pooling::stride_h(place == 1 ? step : 1),
       pooling::pad_mode(pooling::PadMode::round_down)});
}

Array concat(const Arrays& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  const auto is_variable = [](const Array& x) { return !x.network->blobs[x.blob].constant; };
  const auto found = std::ranges::find_if(parts, is_variable);
  const Array& model = found == parts.end() ? parts[0] : *found;
  const auto [view, place] = view_along(model, axis);
  // Dynamic sizes cannot always be proved equal, so each part keeps its own.
  const int dropped = axis - place;
  const bool is_plain = dropped >= 0 && view.stored() == part(model.shape, dropped, model.rank());

  Arrays inputs;
  Dim total = 0;
  for (const Array& each : parts) {
    total = total + each.shape[axis];
    inputs.push_back(stored_as(each, is_plain ? part(each.shape, dropped, each.rank())
                                              : replaced(view.stored(), place, each.shape[axis])));
  }
  return add_layer("Concat", inputs, replaced(view.stored(), place, total),
                   replaced(model.shape, axis, total), {along::axis(place)});
}

Array pad(Array array, const Ints& pads, padding::Type type, float value) {
  const int rank = array.rank();
  const auto added = [&](int axis) { return pads[axis] + pads[rank + axis]; };
  for (int axis = 0; axis < rank; ++axis) {
    if (added(axis) == 0) continue;
    Dims shape = replaced(array.shape, axis, array.shape[axis] + added(axis));
    const auto [input, place] = view_in_plane(array, axis);
    Dims dims = replaced(input.stored(), place, shape[axis]);
    Settings settings = {padding::type(type), padding::value(value)};
    const auto add_sides = [&](IntKey before, IntKey after) {
      settings.insert(settings.end(), {before(pads[axis]), after(pads[rank + axis])});
    };
    if (place == 1) add_sides(padding::top, padding::bottom);
    const bool takes_next_too = place == 1 && axis == rank - 2;
    if (takes_next_too) {
      ++axis;
      dims[2] = shape[axis] = shape[axis] + added(axis);
    }
    if (place == 2 || takes_next_too) add_sides(padding::left, padding::right);
    array = add_layer("Padding", {input}, dims, shape, settings);
  }
  return array;
}

Array repeat(const Array& array, int axis, std::int64_t times) {
  if (times == 1) return array;
  const auto [input, place] = view_along(array, axis);
  const Dim size = array.shape[axis] * times;
  return add_layer("Tile", {input}, replaced(input.stored(), place, size),
                   replaced(array.shape, axis, size), {along::axis(place), tile::count(times)});
}

Array expand(Array array, const Dims& shape) {
  const int rank = static_cast<int>(shape.size());
  array.shape.insert(array.shape.begin(), rank - array.rank(), 1);
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (array.shape[axis] != 1) continue;
    if (const auto times = shape[axis].number()) {
      array = repeat(array, axis, *times);
    } else {
      const Array zeros = filled(*array.network, 0, shape[axis]);
      array = array + reshape(zeros, replaced(Dims(rank, 1), axis, shape[axis]));
    }
  }
  return array;
}

Array count_up(Network& network, const Dim& count) {
  if (const auto number = count.number()) {
    Floats numbers(*number);
    std::iota(numbers.begin(), numbers.end(), 0.0F);
    return constant(network, tensor_of(numbers));
  }
  return apply("CumulativeSum", stored_as(filled(network, 1, count), {count})) + -1;
}

}  // namespace ferry::ncnn
