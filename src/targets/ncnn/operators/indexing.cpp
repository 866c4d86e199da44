// Operators that pick, move, repeat or pad elements.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "ir/tensors.h"
#include "targets/ncnn/lowering.h"

namespace ferry::ncnn {
namespace {

Array reshaping(const Node& node, Context& context) {
  if (node.is("Dropout") && node.input(2) && context.scalar(node.input(2)) != 0) {
    throw Unsupported("it is in training mode", "call eval() before exporting");
  }
  return reshape(context.array_or_indices(*node.input(0)), shape_of(*node.output()));
}

Array permute_axes(const Node& node, Context& context) {
  const Array x = context.input(node);
  Ints reversed(x.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Ints permutation = node.get_ints("perm", reversed);
  if (!std::ranges::is_permutation(permutation, reversed)) {
    throw Unsupported("its perm does not list each axis once", "fix the model");
  }
  return transpose(x, permutation);
}

Array join(const Node& node, Context& context) {
  const int axis =
      axis_of(node.get_int("axis", 0), static_cast<int>(shape_of(*node.output()).size()));
  Arrays parts;
  for (const Value* input : node.inputs()) {
    if (input->dim(axis) != 0 || (parts.empty() && input == node.inputs().back())) {
      parts.push_back(context.array(*input));
    }
  }
  return concat(parts, axis);
}

Array split(const Node& node, Context& context) {
  const Array x = context.input(node);
  const int axis = axis_of(node.get_int("axis", 0), x.rank());
  Dims sizes;
  for (const Value* output : node.outputs()) sizes.push_back(output ? output->dim(axis) : Dim());
  Arrays pieces;
  const auto numbers = to_numbers(sizes);
  if (numbers && numbers->size() > 1 && std::ranges::min(*numbers) > 0) {
    const auto [input, place] = view_along(x, axis);
    const auto dims = [&, &whole = input, at = place](const Dim& size) {
      return replaced(whole.stored(), at, size);
    };
    Network& network = context.network();
    pieces.push_back(add_layer("Slice", {input}, dims(sizes[0]), replaced(x.shape, axis, sizes[0]),
                               {slices::sizes(*numbers), slices::axis(place)}));
    for (std::size_t i = 1; i < sizes.size(); ++i) {
      const BlobId blob = network.add_blob({.dims = dims(sizes[i])});
      network.layers.back().outputs.push_back(blob);
      pieces.push_back({&network, blob, replaced(x.shape, axis, sizes[i])});
    }
  } else {
    Dim start = 0;
    for (const Dim& size : sizes) {
      pieces.push_back(slice(x, axis, start, size));
      start = start + size;
    }
  }
  for (std::size_t i = 1; i < pieces.size(); ++i) context.define(*node.output(i), pieces[i]);
  return pieces[0];
}

/// A list of sizes, which may depend on dynamic axes.
Dims size_list(const Node& node, std::string_view name, std::size_t index) {
  const Value* input = node.input(index);
  if (input && input->facts().elements) return *input->facts().elements;
  return ir::to_dims(constant_list(node, name, index));
}

/// A bound of a Slice, counted from the front, and clamped from `least` to size + `beyond`.
Dim position(const Dim& bound, const Dim& size, std::int64_t least, std::int64_t beyond) {
  constexpr std::int64_t huge = std::numeric_limits<std::int32_t>::max();
  if (bound.is_at_least(huge)) return size + beyond;
  if (bound.is_number() && !bound.is_at_least(-huge)) return least;
  const bool is_from_back = bound.is_number() ? !bound.is_at_least(0) : (0 - bound).is_at_least(1);
  const Dim place = is_from_back ? size + bound : bound;
  return size.is_number() ? maximum(minimum(place, size + beyond), least) : place;
}

Array reversed(const Array& x, int axis) {
  const auto [input, place] = view_along(x, axis);
  return apply("Flip", input, {flip::axes({place})});
}

Array take_ranges(const Node& node, Context& context) {
  Array x = context.input(node);
  const Dims starts = size_list(node, "starts", 1);
  const Dims ends = size_list(node, "ends", 2);
  Ints all(starts.size());
  std::iota(all.begin(), all.end(), 0);
  const Ints axes = constant_list(node, "axes", 3, all);
  const Ints steps = constant_list(node, "steps", 4, Ints(starts.size(), 1));
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = axis_of(axes[i], x.rank());
    const Dim size = x.shape[axis];
    const std::int64_t step = std::clamp<std::int64_t>(steps.at(i), -(1 << 30), 1 << 30);
    const Dim start =
        step > 0 ? position(starts.at(i), size, 0, 0) : position(ends.at(i), size, -1, -1) + 1;
    const Dim end =
        step > 0 ? position(ends.at(i), size, 0, 0) : position(starts.at(i), size, 0, -1) + 1;
    const Dim count = std::abs(step) == 1 ? node.output()->dim(axis) : minimum(end, size) - start;
    x = slice(x, axis, start, end, count.is_number() ? maximum(count, 0) : count);
    x = every_nth(step > 0 ? x : reversed(x, axis), axis, std::abs(step));
  }
  return x;
}

/// The indices as runs of a start, a step and a count.
std::vector<std::array<std::int64_t, 3>> runs_of(const Ints& indices) {
  std::vector<std::array<std::int64_t, 3>> runs;
  for (const std::int64_t index : indices) {
    if (!runs.empty()) {
      auto& [start, step, count] = runs.back();
      if (count == 1 && index > start) step = index - start;
      if (index == start + step * count && (index < 0) == (start < 0)) {
        ++count;
        continue;
      }
    }
    runs.push_back({index, 1, 1});
  }
  return runs;
}

/// Whether these are the rows that Interp's nearest mode picks.
bool are_nearest_rows(const Ints& indices, std::int64_t size) {
  const float step = static_cast<float>(size) / static_cast<float>(indices.size());
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] != static_cast<std::int64_t>(static_cast<float>(i) * step)) return false;
  }
  return true;
}

Array resize_along(const Array& x, int axis, std::int64_t size, const Dims& shape) {
  Dims dims = {product(part(x.shape, 0, x.rank() - 2)), x.shape[x.rank() - 2], x.shape.back()};
  Arrays inputs = {stored_as(x, dims)};
  dims[axis - x.rank() + 3] = size;
  Settings settings = {interp::type(interp::Type::nearest)};
  if (dims[1].is_number() && dims[2].is_number()) {
    settings.insert(settings.end(),
                    {interp::output_h(fixed(dims[1], "")), interp::output_w(fixed(dims[2], ""))});
  } else {
    settings.push_back(interp::size_expression(size_expression({dims[2], dims[1]}, inputs)));
  }
  return add_layer("Interp", inputs, dims, shape, settings);
}

Array gather(const Node& node, Context& context) {
  constexpr std::size_t most_runs = 64;
  constexpr std::int64_t longest_axis_to_match = 8192;
  const Dims& data_shape = shape_of(*node.input(0));
  const Dims& shape = shape_of(*node.output());
  const int axis = axis_of(node.get_int("axis", 0), static_cast<int>(data_shape.size()));
  const Dim& size = data_shape[axis];
  const Array raw = context.array_or_indices(*node.input(1));
  const Dim count = product(raw.shape);

  const Tensor* table = context.constant(node.input(0));
  if (table && axis == 0 && context.network().blobs[raw.blob].index_limit != 0) {
    const auto total = static_cast<std::int64_t>(table->size());
    const std::int64_t rows = table->shape()[0];
    return add_layer("Embed", {stored_as(raw, {count})}, {count, total / rows}, shape,
                     {embed::width(total / rows), embed::rows(rows), embed::weight_count(total)},
                     {{as_floats(*table), Weight::Kind::tagged}});
  }
  const Array data = context.input(node);
  if (const Tensor* fixed_indices = context.constant(node.input(1))) {
    const Ints list = ir::to_integers(*fixed_indices).value_or(Ints());
    const auto runs = runs_of(list);
    if (runs.size() > 2 && raw.rank() == 1 && data.rank() > 2 && axis >= data.rank() - 2 &&
        size.is_number() && are_nearest_rows(list, *size.number())) {
      return resize_along(data, axis, std::ssize(list), shape);
    }
    Arrays parts;
    for (const auto& [start, step, length] : runs) {
      if (runs.size() > most_runs) break;
      const Dim first = start < 0 ? size + start : start;
      parts.push_back(every_nth(slice(data, axis, first, (length - 1) * step + 1), axis, step));
    }
    if (!parts.empty()) return reshape(concat(parts, axis), shape);
  }
  if (size.is_at_least(longest_axis_to_match + 1)) {
    throw Unsupported(fmt::format("it picks from {} rows by indices that it computes or scatters",
                                  describe(size)),
                      "pass the indices to the model as an input");
  }
  // A product with a matrix that has a 1 wherever an index, from either end, names the row.
  const Array indices = reshape(context.input(node, 1), {1, count});
  const Array rows = reshape(count_up(context.network(), size), {size, 1});
  const Array from_back = rows - reduce(reduction::Type::max, rows, {0}) + -1;
  return reshape(mix_along(data, axis, is_zero((rows - indices) * (from_back - indices))), shape);
}

Array pad_axes(const Node& node, Context& context) {
  Array x = context.input(node);
  const int rank = x.rank();
  Ints all(rank);
  std::iota(all.begin(), all.end(), 0);
  const Ints axes = constant_list(node, "axes", 3, all);
  const Ints given = constant_list(node, "pads", 1);
  const std::string mode = node.get_string("mode", "constant");
  Ints pads(2 * all.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = axis_of(axes[i], rank);
    const std::int64_t before = given.at(i);
    const std::int64_t after = given.at(axes.size() + i);
    const std::int64_t cut = std::max<std::int64_t>(-before, 0);
    x = slice(x, axis, cut, x.shape[axis] - cut + std::min<std::int64_t>(after, 0));
    const Dim size = x.shape[axis];
    if (mode != "constant" && mode != "edge" && size.is_number() &&
        !size.is_at_least(std::max(before, after) + (mode == "reflect" ? 1 : 0))) {
      throw Unsupported("its padding is longer than the axis", "pad in several steps");
    }
    if (mode == "wrap") {
      Arrays parts = {x};
      if (before > 0) parts.insert(parts.begin(), slice(x, axis, size - before, before));
      if (after > 0) parts.push_back(slice(x, axis, 0, after));
      x = concat(parts, axis);
    } else {
      pads[axis] = std::max<std::int64_t>(before, 0);
      pads[rank + axis] = std::max<std::int64_t>(after, 0);
    }
  }
  const float value = node.input(2) ? floats_of(context.weights(node, 2, "value")).at(0)
                                    : node.get_float("value", 0);
  using enum padding::Type;
  return pad(x, pads, mode == "edge" ? edge : mode == "reflect" ? reflect : constant, value);
}

Array broadcast_to(const Node& node, Context& context) {
  return expand(context.input(node), shape_of(*node.output()));
}

Array tile_axes(const Node& node, Context& context) {
  Array x = context.input(node);
  const Ints times = constant_list(node, "repeats", 1);
  for (int axis = x.rank() - 1; axis >= 0; --axis) x = repeat(x, axis, times.at(axis));
  return x;
}

Array fill(const Node& node, Context& context) {
  const auto* value = node.get<ir::StoredTensor>("value");
  const Tensor number = value && value->dense ? as_floats(*value->dense) : tensor_of({0});
  return expand(reshape(constant(context.network(), number), {}), shape_of(*node.output()));
}

Array range(const Node& node, Context& context) {
  const auto start = context.scalar(node.input(0));
  const auto step = context.scalar(node.input(2));
  if (!start || !step) refuse_dynamic("its start or step");
  return count_up(context.network(), node.output()->dim(0)) * *step + *start;
}

Array rearrange_blocks(const Node& node, Context& context) {
  const Array x = context.input(node);
  const Dims& shape = shape_of(*node.output());
  using enum blocks::Order;
  const Settings settings = {
      blocks::size(node.get_int("blocksize", 1)),
      blocks::order(node.get_string("mode", "DCR") == "CRD" ? channel_first : channel_last)};
  Arrays results;
  for (std::int64_t i = 0; i < fixed(x.shape.at(0), "the size of its batch"); ++i) {
    results.push_back(add_layer(node.is("DepthToSpace") ? "PixelShuffle" : "Reorg",
                                {stored_as(slice(x, 0, i, 1), part(x.shape, 1, x.rank()))},
                                part(shape, 1, x.rank()), replaced(shape, 0, 1), settings));
  }
  return concat(results, 0);
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Reshape, Flatten, Squeeze, Unsqueeze, Identity, Dropout",
       "Reshape, only where a layer needs other dims", reshaping},
      {"Transpose", "Permute, at any rank; ShuffleChannel, PixelShuffle or Reorg where it is one",
       permute_axes},
      {"Concat", "Concat", join},
      {"Split", "Slice", split},
      {"Slice", "Crop, with Pooling for a step and Flip for a negative one", take_ranges},
      {"Gather",
       "Embed for token ids; Interp, or Crop and Concat, for constant indices; else MatMul",
       gather},
      {"Pad", "Padding, along any axis; Crop and Concat to wrap or cut", pad_axes},
      {"Expand", "Tile; BinaryOp along a dynamic axis", broadcast_to},
      {"Tile", "Tile", tile_axes},
      {"ConstantOfShape", "MemoryData; Interp for a dynamic size", fill},
      {"Range", "MemoryData; CumulativeSum for a dynamic size", range},
      {"DepthToSpace, SpaceToDepth", "PixelShuffle, Reorg", rearrange_blocks},
  };
}

}  // namespace ferry::ncnn
