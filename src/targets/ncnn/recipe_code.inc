enum class PixelFormat { rgb, bgr, rgba, bgra, grey };

/// The network's input, with ncnn's w, h and c.
struct Tensor {
  int w, h, c;
  std::vector<float> data;

  /// A copy, as in `tensor.to<ncnn::Mat>()`. A Mat pads its channels, so it cannot share `data`.
  template <typename Mat>
  Mat to() const {
    Mat mat(w, h, c);
    const std::size_t area = static_cast<std::size_t>(w) * h;
    for (int i = 0; i < c; ++i) std::memcpy(mat.channel(i).data, &data[i * area], area * sizeof(float));
    return mat;
  }
};

/// Along one direction, a window of `source` pixels from `start` on is resized to `resized`. Of
/// those, `count` are kept, from `first` on, and put at `offset` among the tensor's `size`.
struct Axis {
  long long source, resized, first, count, offset, size, start;

  double scale() const { return static_cast<double>(source) / resized; }
  /// Where a position in the tensor, such as a box's edge, lies in the image.
  double to_picture(double position) const { return (position - offset + first) * scale() + start; }
};

struct Geometry {
  Axis x, y;
};

namespace detail {

template <typename T>
T clamp(T value, T least, T most) {
  return value < least ? least : value > most ? most : value;
}

inline long long frame_start(long long margin, Anchor anchor, bool is_vertical, bool rounds_to_even) {
  if (anchor == Anchor::center) return rounds_to_even && margin > 0 ? std::llrint(margin / 2.0) : margin / 2;
  const Anchor far_side = is_vertical ? Anchor::bottom_left : Anchor::top_right;
  return anchor == Anchor::bottom_right || anchor == far_side ? margin : 0;
}

inline double rounded_side(double side) {
  return rounding == Rounding::exact ? side : rounding == Rounding::down ? std::floor(side) : std::nearbyint(side);
}

inline Axis axis_of(long long picture, long long source, double scaled, bool is_vertical) {
  const double multiples = scaled / multiple;
  const double whole = multiple_rounding == MultipleRounding::up     ? std::ceil(multiples)
                       : multiple_rounding == MultipleRounding::down ? std::floor(multiples)
                                                                     : multiples;
  const long long resized = multiple * std::max(std::llrint(whole), 1LL);
  const long long frame = is_vertical ? frame_height : frame_width;
  const long long stride = std::max(frame_stride, 1);
  long long size = frame > 0 ? frame : (resized + stride - 1) / stride * stride;
  if (frame_stride > 0 && resized < size) size = resized + (size - resized) % stride;
  const long long first = frame_start(resized - size, frame_anchor, is_vertical, crop_rounds_to_even);
  const long long start = frame_start(picture - source, window_anchor, is_vertical, window_rounds_to_even);
  return Axis{source, resized, std::max(first, 0LL), std::min(resized, size), std::max(-first, 0LL), size,
              start + (is_vertical ? window_y : window_x)};
}

/// Three bytes a pixel: red, green and blue.
struct Picture {
  long long width, height;
  std::vector<std::uint8_t> bytes;

  Picture(long long w, long long h) : width(w), height(h), bytes(static_cast<std::size_t>(3 * w * h)) {}
  std::uint8_t& at(long long x, long long y, int channel) {
    return bytes[static_cast<std::size_t>(3 * (y * width + x) + channel)];
  }
};

/// The pixels of the window.
inline Picture read_pixels(const std::uint8_t* pixels, int width, int height, std::size_t stride,
                           PixelFormat format, bool has_alpha, const Geometry& where) {
  const bool is_blue_first = format == PixelFormat::bgr || format == PixelFormat::bgra;
  const int step = format == PixelFormat::rgba || format == PixelFormat::bgra ? 4 : format == PixelFormat::grey ? 1 : 3;
  if (stride == 0) stride = static_cast<std::size_t>(width) * step;
  Picture picture(where.x.source, where.y.source);
  std::fill(picture.bytes.begin(), picture.bytes.end(), static_cast<std::uint8_t>(window_fill));
  for (long long y = std::max(where.y.start, 0LL); y < height && y < where.y.start + picture.height; ++y) {
    for (long long x = std::max(where.x.start, 0LL); x < width && x < where.x.start + picture.width; ++x) {
      const std::uint8_t* from = pixels + static_cast<std::size_t>(y) * stride + static_cast<std::size_t>(x) * step;
      std::uint8_t* to = &picture.at(x - where.x.start, y - where.y.start, 0);
      for (int c = 0; c < 3; ++c) {
        int level = from[step == 1 ? 0 : is_blue_first ? 2 - c : c];
        if (step == 4 && has_alpha && transparency != Transparency::drop) {
          level = (level * from[3] + 127) / 255;
          if (transparency == Transparency::white) level += 255 - from[3];
        }
        to[c] = static_cast<std::uint8_t>(level);
      }
      if (color != Color::grey && color != Color::grey3) continue;
      const int luma = (19595 * to[0] + 38470 * to[1] + 7471 * to[2] + 0x8000) >> 16;
      to[0] = to[1] = to[2] = static_cast<std::uint8_t>(luma);
    }
  }
  return picture;
}

/// The source pixels that make one resized pixel, from `first` on.
struct Taps {
  long long first;
  std::vector<double> weights;
};

inline double sinc(double x) {
  const double angle = x * 3.141592653589793;
  return x == 0 ? 1 : std::sin(angle) / angle;
}

constexpr int lobes = arithmetic == Arithmetic::opencv ? 4 : 3;  // Of the Lanczos filter.

// The order of the steps in these formulas decides the last bit of a weight.
inline double weight_at(double x, double cubic_slope) {
  if (filter == Filter::area) return x > -0.5 && x <= 0.5 ? 1 : 0;
  if (filter == Filter::lanczos) return x >= -lobes && x < lobes ? sinc(x) * sinc(x / lobes) : 0;
  x = std::fabs(x);
  if (filter == Filter::bilinear) return std::max(1 - x, 0.0);
  if (x < 1) return ((cubic_slope + 2) * x - (cubic_slope + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * cubic_slope : 0;
}

inline std::vector<Taps> filter_taps(const Axis& axis) {
  const double radius =
      filter == Filter::area ? 0.5 : filter == Filter::bilinear ? 1 : filter == Filter::bicubic ? 2 : lobes;
  const double widening = antialias ? std::max(axis.scale(), 1.0) : 1.0;
  std::vector<Taps> all;
  for (long long i = axis.first; i < axis.first + axis.count; ++i) {
    const double centre = (i + 0.5) * axis.scale();
    const long long begin = static_cast<long long>(std::floor(centre - radius * widening + 0.5));
    const long long end = static_cast<long long>(std::floor(centre + radius * widening + 0.5));
    Taps taps{clamp(begin, 0LL, axis.source - 1), {}};
    taps.weights.resize(static_cast<std::size_t>(clamp(end, 1LL, axis.source) - taps.first));
    double sum = 0;
    for (long long pixel = begin; pixel < end; ++pixel) {
      const long long inside = clamp(pixel, 0LL, axis.source - 1);
      if (antialias && inside != pixel) continue;
      const double weight = antialias ? weight_at((pixel - centre + 0.5) * (1 / widening), -0.5)
                                      : weight_at(pixel - (centre - 0.5), -0.75);
      taps.weights[static_cast<std::size_t>(inside - taps.first)] += weight;
      sum += weight;
    }
    for (double& weight : taps.weights) weight = (antialias || filter == Filter::lanczos) && sum != 0 ? weight / sum : weight;
    all.push_back(taps);
  }
  return all;
}

/// Resizes along one direction, in the fixed point of Pillow or of PyTorch.
inline Picture filter_along(Picture from, const Axis& axis, bool is_vertical) {
  std::vector<Taps> all = filter_taps(axis);
  int places = 22;
  for (const Taps& taps : all) {
    const double largest = *std::max_element(taps.weights.begin(), taps.weights.end());
    while (arithmetic == Arithmetic::torch && largest * (1 << places) + 0.5 >= 1 << 15) --places;
  }
  Picture to(is_vertical ? from.width : axis.count, is_vertical ? axis.count : from.height);
  const std::size_t step = static_cast<std::size_t>(is_vertical ? 3 * from.width : 3);
  std::vector<std::vector<int>> whole;
  for (const Taps& taps : all) {
    whole.emplace_back();
    for (const double weight : taps.weights) {
      whole.back().push_back(static_cast<int>(std::copysign(0.5, weight) + weight * (1 << places)));
    }
  }
  for (long long y = 0; y < to.height; ++y) {
    for (long long x = 0; x < to.width; ++x) {
      const std::size_t i = static_cast<std::size_t>(is_vertical ? y : x);
      const std::uint8_t* source = is_vertical ? &from.at(x, all[i].first, 0) : &from.at(all[i].first, y, 0);
      int sums[3] = {1 << (places - 1), 1 << (places - 1), 1 << (places - 1)};
      for (std::size_t k = 0; k < whole[i].size(); ++k) {
        for (int c = 0; c < 3; ++c) sums[c] += whole[i][k] * source[k * step + c];
      }
      for (int c = 0; c < 3; ++c) to.at(x, y, c) = static_cast<std::uint8_t>(clamp(sums[c] >> places, 0, 255));
    }
  }
  return to;
}

/// OpenCV's INTER_AREA. Where either side grows, only the first two of the covered pixels count.
inline std::vector<Taps> area_taps(const Axis& axis, bool grows) {
  const double growth = 1.0 * axis.resized / axis.source;
  std::vector<Taps> all;
  for (long long i = axis.first; i < axis.first + axis.count; ++i) {
    const double begin = i * (grows ? 1 / growth : axis.scale()), end = begin + axis.scale();
    Taps taps{std::min(static_cast<long long>(begin), axis.source - 1), {}};
    const float beyond = static_cast<float>(i + 1 - (taps.first + 1) * growth);
    const double second = beyond > 0 && taps.first + 1 < axis.source ? beyond - std::floor(beyond) : 0;
    if (grows) taps.weights.push_back(1 - second);
    if (grows && second > 0) taps.weights.push_back(second);
    for (long long pixel = taps.first; !grows && pixel < end && pixel < axis.source; ++pixel) {
      taps.weights.push_back((std::min(pixel + 1.0, end) - std::max(1.0 * pixel, begin)) / axis.scale());
    }
    all.push_back(taps);
  }
  return all;
}

inline Picture resize_in_floats(Picture& from, const Geometry& where) {
  const bool grows = where.x.resized > where.x.source || where.y.resized > where.y.source;
  const std::vector<Taps> across = filter == Filter::area ? area_taps(where.x, grows) : filter_taps(where.x);
  const std::vector<Taps> down = filter == Filter::area ? area_taps(where.y, grows) : filter_taps(where.y);
  Picture to(where.x.count, where.y.count);
  for (std::size_t y = 0; y < down.size(); ++y) {
    std::vector<float> row(static_cast<std::size_t>(3 * from.width));
    for (std::size_t k = 0; k < down[y].weights.size(); ++k) {
      const std::uint8_t* source = &from.at(0, down[y].first + k, 0);
      const float weight = static_cast<float>(down[y].weights[k]);
      for (std::size_t i = 0; i < row.size(); ++i) row[i] += weight * source[i];
    }
    for (std::size_t i = 0; i < 3 * across.size(); ++i) {
      const Taps& taps = across[i / 3];
      float sum = 0;
      for (std::size_t k = 0; k < taps.weights.size(); ++k) {
        sum += static_cast<float>(taps.weights[k]) * row[3 * (taps.first + k) + i % 3];
      }
      to.at(i / 3, y, i % 3) = static_cast<std::uint8_t>(clamp(std::lrint(sum), 0L, 255L));
    }
  }
  return to;
}

/// Two neighbours, and their weights in 2048ths.
struct Pair {
  long long pixels[2];
  long weights[2];
};

inline Pair opencv_pair(const Axis& axis, long long i, bool is_vertical) {
  float centre = static_cast<float>((axis.first + i + 0.5) * (1 / (1.0 * axis.resized / axis.source)) - 0.5);
  if (!is_vertical) centre = clamp(centre, 0.0f, axis.source - 1.0f);
  const long long first = static_cast<long long>(std::floor(centre));
  const float fraction = centre - std::floor(centre);
  return Pair{{clamp(first, 0LL, axis.source - 1), clamp(first + 1, 0LL, axis.source - 1)},
              {std::lrint((1 - fraction) * 2048), std::lrint(fraction * 2048)}};
}

inline Picture resize_as_opencv(Picture& from, const Geometry& where) {
  Picture to(where.x.count, where.y.count);
  std::vector<Pair> columns;
  for (long long x = 0; x < to.width; ++x) columns.push_back(opencv_pair(where.x, x, false));
  for (long long y = 0; y < to.height; ++y) {
    const Pair down = opencv_pair(where.y, y, true);
    for (long long i = 0; i < 3 * to.width; ++i) {
      const Pair& across = columns[static_cast<std::size_t>(i / 3)];
      const int c = static_cast<int>(i % 3);
      long sum = 2;
      for (int k = 0; k < 2; ++k) {
        const long row = across.weights[0] * from.at(across.pixels[0], down.pixels[k], c) +
                         across.weights[1] * from.at(across.pixels[1], down.pixels[k], c);
        sum += ((row >> 4) * down.weights[k]) >> 16;
      }
      to.at(i / 3, y, c) = static_cast<std::uint8_t>(clamp(sum >> 2, 0L, 255L));
    }
  }
  return to;
}

inline std::vector<long long> nearest_sources(const Axis& axis) {
  std::vector<long long> sources;
  double position = 0.5 * axis.scale();  // Pillow steps by repeated addition.
  for (long long i = 0; i < axis.first + axis.count; ++i, position += axis.scale()) {
    const double source = arithmetic == Arithmetic::pillow   ? position
                          : arithmetic == Arithmetic::opencv ? i * (1 / (1.0 * axis.resized / axis.source))
                                                             : i * (1.0f * axis.source / axis.resized);
    if (i >= axis.first) sources.push_back(std::min(static_cast<long long>(source), axis.source - 1));
  }
  return sources;
}

inline Picture resize(Picture from, const Geometry& where) {
  const Axis& x = where.x;
  const Axis& y = where.y;
  if (filter == Filter::nearest || (x.resized == x.source && y.resized == y.source)) {
    const std::vector<long long> columns = nearest_sources(x);
    const std::vector<long long> rows = nearest_sources(y);
    Picture to(x.count, y.count);
    for (std::size_t i = 0; i < rows.size() * columns.size(); ++i) {
      std::memcpy(&to.bytes[3 * i], &from.at(columns[i % columns.size()], rows[i / columns.size()], 0), 3);
    }
    return to;
  }
  if (arithmetic == Arithmetic::opencv && filter == Filter::bilinear) return resize_as_opencv(from, where);
  if (arithmetic == Arithmetic::opencv || arithmetic == Arithmetic::torch_float) return resize_in_floats(from, where);
  // Pillow shrinks a very tall image vertically first, which changes the rounding.
  if (arithmetic == Arithmetic::pillow && y.source > 100 * x.source && y.resized < y.source) {
    return filter_along(filter_along(std::move(from), y, true), x, false);
  }
  return filter_along(filter_along(std::move(from), x, false), y, true);
}

}  // namespace detail

/// Where the pixels of an image of this size land in the tensor.
inline Geometry geometry(int image_width, int image_height) {
  using namespace detail;
  long long width = image_width, height = image_height;
  if (window == Window::size) {
    width = window_width;
    height = window_height;
  } else if (window == Window::padded) {
    width += window_width;
    height += window_height;
  } else if (window != Window::none) {
    width = height = window == Window::short_side ? std::min(width, height) : std::max(width, height);
  }
  double w = 1.0 * width, h = 1.0 * height;
  const double least = std::min(w, h), most = std::max(w, h);
  if (rule == Rule::stretch) {
    w = resize_width;
    h = resize_height;
  } else if (rule == Rule::fit || (rule == Rule::short_side && (rounding == Rounding::nearest || rounding == Rounding::exact))) {
    const double ratio = rule == Rule::fit  ? std::min(resize_width / w, resize_height / h)
                         : longest_side != 0 ? std::min(short_side / least, longest_side / most)
                                             : short_side / least;
    w = rounded_side(w * ratio);
    h = rounded_side(h * ratio);
  } else if (rule == Rule::short_side) {
    double shorter = short_side, longer = std::floor(shorter * most / least);
    if (rounding == Rounding::detr) {
      const bool is_capped = longest_side != 0 && most / least * short_side > longest_side;
      const double exact = is_capped ? longest_side * least / most : short_side;
      shorter = std::nearbyint(exact);
      longer = shorter == least ? most : std::floor(exact * most / least);
    } else if (longest_side != 0 && longer > longest_side) {
      shorter = std::floor(longest_side * shorter / longer);
      longer = longest_side;
    }
    w = width <= height ? shorter : longer;
    h = width <= height ? longer : shorter;
  }
  if (direction == (w + h > width + height ? Direction::shrink : Direction::enlarge)) {
    w = 1.0 * width;
    h = 1.0 * height;
  }
  return Geometry{axis_of(image_width, width, w, false), axis_of(image_height, height, h, true)};
}

/// What the network was trained on, from an upright image. `stride` is in bytes, and 0 means that
/// the rows are packed. A fourth byte is ignored unless `has_alpha` says that it is alpha. An image
/// with no pixels gives a tensor with no data.
inline Tensor preprocess(const std::uint8_t* pixels, int width, int height, std::size_t stride,
                         PixelFormat format, bool has_alpha = false) {
  using namespace detail;
  if (pixels == nullptr || width <= 0 || height <= 0) return Tensor{0, 0, 0, {}};
  const Geometry where = geometry(width, height);
  Picture picture = resize(read_pixels(pixels, width, height, stride, format, has_alpha, where), where);

  const int columns = static_cast<int>(where.x.size), rows = static_cast<int>(where.y.size);
  const int channels = color == Color::grey ? 1 : 3;
  Tensor tensor = channels_last ? Tensor{channels, columns, rows, {}} : Tensor{columns, rows, channels, {}};
  tensor.data.resize(static_cast<std::size_t>(columns) * rows * channels);
  for (int c = 0; c < channels; ++c) {
    float values[256];
    for (int level = 0; level < 256; ++level) {
      values[level] = (static_cast<float>(level) / divisor - mean[c]) / deviation[c];
      if (least_level < most_level) values[level] = clamp(std::nearbyint(values[level]), least_level, most_level);
    }
    const float canvas = fill < 0 ? 0 : values[std::max(fill, 0)];
    for (long long y = 0; y < rows; ++y) {
      for (long long x = 0; x < columns; ++x) {
        const long long u = x - where.x.offset, v = y - where.y.offset;
        const bool is_inside = u >= 0 && u < picture.width && v >= 0 && v < picture.height;
        const long long place = channels_last ? (y * columns + x) * channels + c : (1LL * c * rows + y) * columns + x;
        tensor.data[static_cast<std::size_t>(place)] =
            is_inside ? values[picture.at(u, v, color == Color::bgr ? 2 - c : c)] : canvas;
      }
    }
  }
  return tensor;
}
