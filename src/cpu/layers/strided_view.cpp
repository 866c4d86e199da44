#include "cpu/layers/strided_view.h"

#include <numeric>

namespace ferry::cpu {
namespace {

using Factor = StridedView::Factor;
using Factors = StridedView::Factors;

/// Appends a less significant factor, merging it into the last if the two are contiguous.
void append(Factors& factors, const Factor& factor) {
  if (factor.size == 1) return;
  if (!factors.empty() && factors.back().step == factor.step * factor.size) {
    factors.back() = {factors.back().size * factor.size, factor.step};
  } else {
    factors.push_back(factor);
  }
}

Index size_of(std::span<const Factor> factors) {
  return std::transform_reduce(factors.begin(), factors.end(), Index{1}, std::multiplies(),
                               [](const Factor& factor) { return factor.size; });
}

}  // namespace

Dims dims_of(std::span<const std::int64_t> shape, Layout layout) {
  const std::size_t rank = shape.size();
  if (layout == Layout::channels_first) {
    return {shape[0], rank == 4 ? shape[2] : 1, rank > 2 ? shape.back() : 1, shape[1]};
  }
  const std::size_t inner = rank < 3 ? 1 : std::min<std::size_t>(rank - 1, 3);
  return {std::reduce(shape.begin(), shape.end() - inner, Index{1}, std::multiplies()),
          inner == 3 ? shape[rank - 3] : 1, inner >= 2 ? shape[rank - 2] : 1, shape.back()};
}

Integers shape_of(const Dims& dims, int rank, Layout layout) {
  Integers shape;
  if (rank > 1) shape.push_back(dims.n);
  if (rank > 3) shape.push_back(dims.h);
  if (rank > 2) shape.push_back(dims.w);
  shape.insert(layout == Layout::channels_first ? shape.begin() + 1 : shape.end(), dims.c);
  return shape;
}

StridedView StridedView::of(std::span<const std::int64_t> shape, Layout layout) {
  const std::size_t channel_axis = layout == Layout::channels_first ? 1 : shape.size() - 1;
  StridedView result;
  result.axes_.resize(shape.size());
  Index pixels = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    append(result.axes_[axis], {shape[axis], axis == channel_axis ? Step{0, 1} : Step{pixels, 0}});
    if (axis != channel_axis) pixels *= shape[axis];
  }
  return result;
}

StridedView StridedView::dense(std::span<const std::int64_t> shape) {
  StridedView result;
  result.axes_.resize(shape.size());
  Index channels = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; channels *= shape[axis]) {
    append(result.axes_[axis], {shape[axis], {0, channels}});
  }
  return result;
}

Integers StridedView::shape() const {
  Integers shape(axes_.size());
  std::ranges::transform(axes_, shape.begin(), size_of);
  return shape;
}

std::optional<Step> StridedView::step_along(std::size_t axis) const {
  if (axes_[axis].size() > 1) return std::nullopt;
  return axes_[axis].empty() ? Step{} : axes_[axis][0].step;
}

StridedView StridedView::transposed(std::span<const std::int64_t> permutation) const {
  StridedView result = *this;
  std::ranges::transform(permutation, result.axes_.begin(),
                         [&](Index axis) { return axes_[axis]; });
  return result;
}

std::optional<StridedView> StridedView::reshaped(std::span<const std::int64_t> shape) const {
  if (std::ranges::count(shape, 0) > 0) return dense(shape);
  Factors digits;
  for (const Factors& axis : axes_) {
    for (const Factor& factor : axis) append(digits, factor);
  }
  StridedView result;
  result.origin_ = origin_;
  auto next = digits.begin();
  for (Index wanted : shape) {
    Factors& axis = result.axes_.emplace_back();
    while (wanted > 1) {
      const Index taken = std::min(wanted, next->size);
      if (wanted % taken != 0 || next->size % taken != 0) return std::nullopt;
      wanted /= taken;
      next->size /= taken;
      axis.push_back({taken, next->step * next->size});
      if (next->size == 1) ++next;
    }
  }
  return result;
}

std::optional<StridedView> StridedView::sliced(std::size_t axis, Index first, Index count,
                                               Index stride) const {
  StridedView result = *this;
  Factors& factors = result.axes_[axis];
  if (count == 0 || factors.empty()) {
    factors.assign(count == 0 ? 1 : 0, {.size = 0});
    return result;
  }
  // Only the most significant factor can be sliced.
  const Index unit = size_of(std::span(factors).subspan(1));
  if (unit > 1 && (stride > 1 || first % unit != 0 || count % unit != 0)) return std::nullopt;
  result.origin_ = origin_ + factors[0].step * (first / unit);
  if (count == unit) {
    factors.erase(factors.begin());
  } else {
    factors[0] = {count / unit, factors[0].step * stride};
  }
  return result;
}

}  // namespace ferry::cpu
