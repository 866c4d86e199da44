// Gathers and scatters. Every index is checked, since it comes from the data.
#include <cstring>

#include "cpu/dense/operator.h"

namespace ferry::cpu::dense {
namespace {

Shape spliced(const Shape& shape, Index first, Index last, const Shape& middle) {
  Shape result(shape.begin(), shape.begin() + first);
  result.insert(result.end(), middle.begin(), middle.end());
  result.insert(result.end(), shape.begin() + last, shape.end());
  return result;
}

Tensor gather(Call& call) {
  const Index axis = call.axis(0);
  Shape places = integers(call.context, call[1]);
  for (std::int64_t& place : places) place = resolve(place, call[0].shape()[axis], "index");
  return reshape(take(call.context, call[0], axis, places),
                 spliced(call[0].shape(), axis, axis + 1, call[1].shape()));
}

Form gathered(const Node& node, std::size_t /*output*/) {
  const Form table = form_of(node.input(0));
  const Form indices = form_of(node.input(1));
  if (!table.rank || !indices.rank) return {table.type};
  return {table.type, *table.rank + *indices.rank - 1,
          table.rank == 1 ? indices.length : std::nullopt};
}

/// Which rows of the first input, seen as a matrix, the indices pick.
struct Picks {
  Shape rows;
  Index row_length = 1;
  Shape shape;  ///< Of what is picked.

  Tensor matrix(const Tensor& x) const {
    return reshape(x, {row_length > 0 ? count(x) / row_length : 0, row_length});
  }
};

Picks pick_elements(const Call& call) {
  const Index axis = call.axis(0);
  const Shape& sizes = call[0].shape();
  Picks picks{integers(call.context, call.with_rank(1, std::ssize(sizes), std::ssize(sizes))), 1,
              call[1].shape()};
  for (Index i = 0; i < std::ssize(sizes); ++i) {
    if (i != axis && picks.shape[i] > sizes[i])
      refuse("its indices {} are larger than {}", describe(call[1]), describe(call[0]));
  }
  Shape strides = strides_of(sizes);
  const Index step = std::exchange(strides[axis], 0);
  call.context.for_rows(picks.shape, {strides}, [&](const Row& row) {
    for (Index i = 0; i < row.count; ++i) {
      std::int64_t& place = picks.rows[row.to + i];
      place = row.from[0] + i * row.step[0] + step * resolve(place, sizes[axis], "index");
    }
  });
  return picks;
}

Picks pick_slices(const Call& call) {
  const Shape& sizes = call[0].shape();
  const Shape& listed = call.with_rank(1, 1, INT32_MAX).shape();
  const Index batch_axes = call.node.get_int("batch_dims", 0);
  const Index depth = listed.back();
  if (batch_axes < 0 || batch_axes >= std::ssize(listed) || depth < 1 ||
      depth > std::ssize(sizes) - batch_axes ||
      !std::equal(sizes.begin(), sizes.begin() + batch_axes, listed.begin())) {
    refuse("its indices {} do not suit {}", describe(call[1]), describe(call[0]));
  }
  const Shape indices = integers(call.context, call[1]);
  const Index in_batch = product(listed, batch_axes, std::ssize(listed) - 1);
  Picks picks{{},
              product(sizes, batch_axes + depth),
              spliced(sizes, 0, batch_axes + depth, {listed.begin(), listed.end() - 1})};
  for (Index i = 0; i * depth < std::ssize(indices); ++i) {
    Index row = i / in_batch;
    for (Index j = 0; j < depth; ++j)
      row = row * sizes[batch_axes + j] +
            resolve(indices[i * depth + j], sizes[batch_axes + j], "index");
    picks.rows.push_back(row);
  }
  return picks;
}

template <Picks (*Pick)(const Call&)>
Tensor gather_picks(Call& call) {
  const Picks picks = Pick(call);
  return reshape(take(call.context, picks.matrix(call[0]), 0, picks.rows), picks.shape);
}

Tensor scatter_picks(const Call& call, const Picks& picks) {
  const Tensor& x = call[0];
  if (call[2].shape() != picks.shape || call[2].type() != x.type())
    refuse("its updates are {}, expected {} {}", describe(call[2]), to_string(x.type()),
           describe(picks.shape));
  const std::string reduction = call.node.get_string("reduction", "none");
  const Binary operation = reduction == "add"   ? Binary::add
                           : reduction == "mul" ? Binary::multiply
                           : reduction == "min" ? Binary::min
                                                : Binary::max;
  Tensor y = strided(call.context, x, x.shape(), strides_of(x.shape()));
  const Index bytes = picks.row_length * width(x);
  for (Index i = 0; i < std::ssize(picks.rows) && bytes > 0; ++i) {
    const std::byte* from = data<std::byte>(call[2]) + i * bytes;
    std::byte* to = data<std::byte>(y) + picks.rows[i] * bytes;
    if (reduction == "none") {
      std::memcpy(to, from, bytes);
      continue;
    }
    const Tensor reduced =
        binary(call.context, operation, Tensor::view(x.type(), {picks.row_length}, to),
               Tensor::view(x.type(), {picks.row_length}, from));
    std::memcpy(to, reduced.data(), bytes);
  }
  return y;
}

Tensor scatter_elements(Call& call) { return scatter_picks(call, pick_elements(call)); }
Tensor scatter_slices(Call& call) { return scatter_picks(call, pick_slices(call)); }

Shape true_places(const Context& context, const Tensor& x) {
  const Tensor flags = cast(context, x, ElementType::boolean);
  Shape places;
  for (Index i = 0; i < count(x); ++i) {
    if (data<std::uint8_t>(flags)[i] != 0) places.push_back(i);
  }
  return places;
}

Tensor non_zero(Call& call) {
  const Shape sizes = rank(call[0]) > 0 ? call[0].shape() : Shape{1};
  const Shape strides = strides_of(sizes);
  const Shape places = true_places(call.context, call[0]);
  Tensor y = call.context.make(ElementType::int64, {std::ssize(sizes), std::ssize(places)});
  auto* to = data<std::int64_t>(y);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    for (const Index place : places) *to++ = place / strides[axis] % sizes[axis];
  }
  return y;
}

Tensor compress(Call& call) {
  const bool has_axis = call.node.attribute("axis") != nullptr;
  const Tensor x = has_axis ? call[0] : reshape(call[0], {count(call[0])});
  const Index axis = has_axis ? call.axis(0) : 0;
  Shape places = true_places(call.context, call[1]);
  std::erase_if(places, [&](Index place) { return place >= x.shape()[axis]; });
  return take(call.context, x, axis, places);
}

Form compressed(const Node& node, std::size_t output) {
  return node.attribute("axis") ? same_rank(node, output) : Form{node.input(0)->type(), 1};
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Gather", 2, gathered, gather},
      {"GatherElements", 2, same_rank, gather_picks<pick_elements>},
      {"GatherND", 2, [](const Node& node, std::size_t) { return Form{node.input(0)->type()}; },
       gather_picks<pick_slices>},
      {"Scatter", 3, like_input, scatter_elements},
      {"ScatterElements", 3, like_input, scatter_elements},
      {"ScatterND", 3, like_input, scatter_slices},
      {"NonZero", 1, [](const Node&, std::size_t) { return Form{ElementType::int64, 2}; },
       non_zero},
      {"Compress", 2, compressed, compress},
  };
}

}  // namespace ferry::cpu::dense
