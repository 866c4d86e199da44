#include "image/resize/resize.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "image/resize/kernels.h"
#include "image/resize/weights.h"

namespace ferry {
namespace {

using Resize = Recipe::Resize;
using Row = std::vector<std::uint8_t>;

Row row_for(std::size_t pixels) { return Row(3 * pixels + row_slack); }

/// The source rows that the vertical pass needs, filtered horizontally just before it does. Only
/// the latest are kept, in a ring that stays in the cache.
class FilteredRows {
 public:
  FilteredRows(SourceRows& image, const Taps<std::int32_t>& x, const Taps<std::int32_t>& y,
               const ResizeKernels::Passes& passes, int rows_at_once)
      : image_(image),
        taps_(x),
        reach_(taps_.reach()),
        filter_(passes.horizontal),
        rows_at_once_(rows_at_once),
        row_size_(3 * taps_.first.size() * passes.sample_size + row_slack),
        ring_rows_(y.longest + rows_at_once),
        ring_(ring_rows_ * row_size_) {
    image.keep(rows_at_once);
    for (int i = 0; i < y.size(); ++i) {
      const int next = needed_.empty() ? y.first[i] : std::max(y.first[i], needed_.back() + 1);
      starts_.push_back(needed_.size() - (next - y.first[i]));
      for (int row = next; row < y.first[i] + y.count[i]; ++row) needed_.push_back(row);
    }
  }

  /// The `k`th row that the result's row `y` is made from. `y` must not go back.
  const std::uint8_t* get(int y, int k) {
    const std::size_t position = starts_[y] + k;
    while (filtered_ <= position) filter_next_rows();
    return slot(position);
  }

 private:
  std::uint8_t* slot(std::size_t position) { return &ring_[position % ring_rows_ * row_size_]; }

  void filter_next_rows() {
    std::array<const std::uint8_t*, ResizeKernels::most_rows_at_once> from{};
    std::array<std::uint8_t*, ResizeKernels::most_rows_at_once> to{};
    const std::size_t row_bytes = 3 * image_.width();
    for (int i = 0; i < rows_at_once_; ++i, ++filtered_) {
      from[i] = image_.row(needed_[std::min(filtered_, needed_.size() - 1)]);
      to[i] = slot(filtered_);
      // Reading into the next row is harmless, since those weights are zero. The last has none.
      if (image_.readable_from(from[i]) < reach_) {
        padded_[i].resize(reach_);
        std::memcpy(padded_[i].data(), from[i], row_bytes);
        from[i] = padded_[i].data();
      }
    }
    filter_(from.data(), taps_, to.data());
  }

  SourceRows& image_;
  PairedTaps taps_;
  std::size_t reach_;
  ResizeKernels::Horizontal filter_;
  int rows_at_once_;
  std::size_t row_size_;
  std::size_t ring_rows_;
  Row ring_;
  std::array<Row, ResizeKernels::most_rows_at_once> padded_;
  std::vector<int> needed_;          ///< Source rows, in order.
  std::vector<std::size_t> starts_;  ///< For each row of the result, its first place in needed_.
  std::size_t filtered_ = 0;
};

void resize_in_fixed_point(SourceRows& image, const Axis& x, const Axis& y, const Resize& resize,
                           const ResizeKernels& kernels, const RowSink& sink) {
  const bool is_opencv = resize.arithmetic == Resize::Arithmetic::opencv;
  const auto across = is_opencv ? opencv_taps(x, /*vertical=*/false) : fixed_point_taps(x, resize);
  const auto down = is_opencv ? opencv_taps(y, /*vertical=*/true) : fixed_point_taps(y, resize);
  const ResizeKernels::Passes& passes = is_opencv ? kernels.opencv : kernels.pillow;

  FilteredRows filtered(image, across, down, passes, kernels.rows_at_once);
  const PairedTaps weights(down);
  std::vector<const std::uint8_t*> rows(2 * weights.pairs_per_pixel);
  Row result = row_for(x.count);
  for (int i = 0; i < y.count; ++i) {
    const int pairs = (down.count[i] + 1) / 2;
    for (int k = 0; k < 2 * pairs; ++k) rows[k] = filtered.get(i, std::min(k, down.count[i] - 1));
    passes.vertical(rows.data(), weights.pairs_of(i).first(pairs), 3 * x.count, result.data());
    sink(result.data());
  }
}

/// Pillow shrinks a very tall image vertically first, which changes the rounding.
void resize_vertically_first(SourceRows& image, const Axis& x, const Axis& y, const Resize& resize,
                             const ResizeKernels& kernels, const RowSink& sink) {
  const auto unchanged = [](int size) {
    return Axis{.source = size, .resized = size, .count = size};
  };
  const std::size_t stride = 3 * image.width();
  Row shrunk;
  resize_in_fixed_point(
      image, unchanged(image.width()), y, resize, kernels,
      [&](const std::uint8_t* row) { shrunk.insert(shrunk.end(), row, row + stride); });
  SourceRows rows({shrunk.data(), image.width(), y.count, PixelFormat::rgb, stride});
  resize_in_fixed_point(rows, x, unchanged(y.count), resize, kernels, sink);
}

void resize_in_floating_point(SourceRows& image, const Axis& x, const Axis& y, const Resize& resize,
                              const ResizeKernels& kernels, const RowSink& sink) {
  const Taps<double> across = real_taps(x, y, resize);
  const Taps<double> down = real_taps(y, x, resize);
  const std::size_t count = 3 * (across.first.back() + across.count.back() - across.first[0]);
  image.keep(down.longest);
  std::vector<float> sums;
  Row result = row_for(x.count);
  for (int i = 0; i < y.count; ++i) {
    sums.assign(count + row_slack / sizeof(float), 0);
    int row = down.first[i];
    for (const double weight : down.weights_of(i)) {
      kernels.add_row(image.row(row++) + 3 * across.first[0], static_cast<float>(weight), count,
                      sums.data());
    }
    kernels.filter_sums(sums.data(), across, result.data());
    sink(result.data());
  }
}

void resize_to_nearest(SourceRows& image, const Axis& x, const Axis& y,
                       Resize::Arithmetic arithmetic, const RowSink& sink) {
  const std::vector<int> columns = nearest_sources(x, arithmetic);
  Row result = row_for(x.count);
  for (const int row : nearest_sources(y, arithmetic)) {
    const std::uint8_t* from = image.row(row);
    std::uint8_t* to = result.data();
    for (const int column : columns) to = std::copy_n(from + 3 * column, 3, to);
    sink(result.data());
  }
}

}  // namespace

void resize_rows(SourceRows& image, const Axis& x, const Axis& y, const Resize& resize, Isa isa,
                 const RowSink& sink) {
  const ResizeKernels& kernels = resize_kernels(isa);
  if (x.resized == x.source && y.resized == y.source) {
    for (int i = 0; i < y.count; ++i) sink(image.row(y.first + i) + 3 * x.first);
  } else if (resize.filter == Resize::Filter::nearest) {
    resize_to_nearest(image, x, y, resize.arithmetic, sink);
  } else if (resize.arithmetic == Resize::Arithmetic::torch_float ||
             (resize.arithmetic == Resize::Arithmetic::opencv &&
              resize.filter != Resize::Filter::bilinear)) {
    resize_in_floating_point(image, x, y, resize, kernels, sink);
  } else if (resize.arithmetic == Resize::Arithmetic::pillow && y.source > 100 * x.source &&
             y.resized < y.source) {
    resize_vertically_first(image, x, y, resize, kernels, sink);
  } else {
    resize_in_fixed_point(image, x, y, resize, kernels, sink);
  }
}

}  // namespace ferry
