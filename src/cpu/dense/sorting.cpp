// Operators that rank elements. Of equal ones, the earlier comes first.
#include <cmath>

#include "cpu/dense/operator.h"

namespace ferry::cpu::dense {
namespace {

using enum ElementType;

/// A strict order even with NaNs, which count as the largest.
template <typename T>
bool is_above(T a, T b) {
  return a > b || (std::isnan(a) && !std::isnan(b));
}

struct Ranking {
  Index axis;
  Index k;
  bool is_largest;
  bool prefers_last = false;
};

/// Writes the first k places along the axis, and each one's place in the whole of `x`.
template <typename T>
void rank_lines(const Context& context, const Tensor& x, Ranking ranking, Tensor& places,
                Shape& sources) {
  const Index length = x.shape()[ranking.axis];
  const Index inner = product(x.shape(), ranking.axis + 1);
  context.for_ranges(ranking.k > 0 ? count(places) / ranking.k : 0, 4 * length, [&](Range lines) {
    std::vector<Index> order(ranking.k > 1 ? length : 1);
    for (Index line = lines.begin; line < lines.end; ++line) {
      const Index start = line / inner * length * inner + line % inner;
      const T* values = data<T>(x) + start;
      const auto precedes = [&](Index a, Index b) {
        if (is_above(values[a * inner], values[b * inner])) return ranking.is_largest;
        if (is_above(values[b * inner], values[a * inner])) return !ranking.is_largest;
        return ranking.prefers_last ? a > b : a < b;
      };
      std::iota(order.begin(), order.end(), 0);
      if (ranking.k > 1)
        std::partial_sort(order.begin(), order.begin() + ranking.k, order.end(), precedes);
      for (Index i = 1; ranking.k == 1 && i < length; ++i)
        order[0] = precedes(i, order[0]) ? i : order[0];
      for (Index i = 0; i < ranking.k; ++i) {
        const Index at = (line / inner * ranking.k + i) * inner + line % inner;
        data<std::int64_t>(places)[at] = order[i];
        sources[at] = start + order[i] * inner;
      }
    }
  });
}

Tensor best_places(const Call& call, Ranking ranking, Shape& sources) {
  Shape shape = call[0].shape();
  if (ranking.k < 0 || ranking.k > shape[ranking.axis])
    refuse("it asks for {} of the {} elements along axis {}", ranking.k, shape[ranking.axis],
           ranking.axis);
  shape[ranking.axis] = ranking.k;
  Tensor places = call.context.make(int64, shape);
  sources.resize(places.size());
  const ElementType type =
      call[0].type() == float32 || call[0].type() == int64 ? call[0].type() : float64;
  (type == float32 ? rank_lines<float>
   : type == int64 ? rank_lines<std::int64_t>
                   : rank_lines<double>)(call.context, cast(call.context, call[0], type), ranking,
                                         places, sources);
  return places;
}

Tensor top_k(Call& call) {
  const Index k =
      call.has(1) ? integers(call.context, reshape(call[1], {}))[0] : call.node.get_int("k", -1);
  Shape sources;
  const Tensor& places = call.more_outputs.emplace_back(
      best_places(call, {call.axis(-1), k, call.flag("largest", true)}, sources));
  return reshape(take(call.context, reshape(call[0], {count(call[0])}), 0, sources),
                 places.shape());
}

Form top_form(const Node& node, std::size_t output) {
  return {output == 0 ? node.input(0)->type() : int64, node.input(0)->rank()};
}

Tensor extreme_place(Call& call) {
  Shape sources;
  const Tensor places = best_places(
      call, {call.axis(0), 1, call.node.is("ArgMax"), call.flag("select_last_index")}, sources);
  Shape shape = places.shape();
  if (!call.flag("keepdims", true)) shape.erase(shape.begin() + call.axis(0));
  return reshape(places, shape);
}

Form place_form(const Node& node, std::size_t /*output*/) {
  const std::optional<Index> axes = node.input(0)->rank();
  return {int64, axes ? std::optional(*axes - (node.get_int("keepdims", 1) == 0)) : std::nullopt};
}

using Corners = std::array<float, 4>;  // The two least coordinates, and then the two greatest.

Corners corners_of(const float* box, bool is_centered) {
  if (is_centered)
    return {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2};
  return {std::min(box[0], box[2]), std::min(box[1], box[3]), std::max(box[0], box[2]),
          std::max(box[1], box[3])};
}

float iou_of(const Corners& a, const Corners& b) {
  const float across = std::min(a[2], b[2]) - std::max(a[0], b[0]);
  const float down = std::min(a[3], b[3]) - std::max(a[1], b[1]);
  if (across <= 0 || down <= 0) return 0;
  return across * down /
         ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - across * down);
}

Tensor suppress(Call& call) {
  const Shape& sizes = call.with_rank(1, 3, 3).shape();
  if (call[0].shape() != Shape{sizes[0], sizes[2], 4})
    refuse("its boxes {} do not suit its scores {}", describe(call[0]), describe(call[1]));
  const double most = call.has(2) ? call.number(2) : 0;
  const double most_iou = call.has(3) ? call.number(3) : 0;
  const std::optional<double> least_score =
      call.has(4) ? std::optional(call.number(4)) : std::nullopt;
  const bool is_centered = call.flag("center_point_box");
  Shape chosen;
  for (Index list = 0; list * sizes[2] < count(call[1]); ++list) {
    const float* scores = call[1].values<float>().data() + list * sizes[2];
    std::vector<Index> order;
    for (Index i = 0; i < sizes[2]; ++i) {
      if (!least_score || scores[i] > *least_score) order.push_back(i);
    }
    std::ranges::stable_sort(order,
                             [&](Index a, Index b) { return is_above(scores[a], scores[b]); });
    std::vector<Corners> kept;
    for (const Index i : order) {
      if (std::ssize(kept) >= most) break;
      const Corners box =
          corners_of(data(call[0]) + (list / sizes[1] * sizes[2] + i) * 4, is_centered);
      if (std::ranges::any_of(kept,
                              [&](const Corners& other) { return iou_of(box, other) > most_iou; }))
        continue;
      kept.push_back(box);
      chosen.insert(chosen.end(), {list / sizes[1], list % sizes[1], i});
    }
  }
  return reshape(int64_list(chosen), {std::ssize(chosen) / 3, 3});
}

}  // namespace

Operators sorting_operators() {
  return {
      {"ArgMax", 1, place_form, extreme_place},
      {"ArgMin", 1, place_form, extreme_place},
      {"TopK", 1, top_form, top_k, nullptr, 2},
      {"NonMaxSuppression", 2, [](const Node&, std::size_t) { return Form{int64, 2}; }, suppress,
       only_float32},
  };
}

}  // namespace ferry::cpu::dense
