#include "image/draw/draw.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <ranges>

#include "base/error.h"
#include "formats/unicode.h"
#include "image/draw/font.h"
#include "os/file.h"

namespace ferry {
namespace {

using Colour = std::array<std::uint8_t, 3>;

constexpr int solid = 255;
constexpr int tint = 110;

/// Hues a golden angle apart, so that classes with near numbers look unlike.
Colour colour_of(int index) {
  const double hue = 6 * std::fmod(0.02 + index * 0.381966, 1.0);
  const double brightness = index % 3 == 2 ? 205 : 250;
  const auto channel = [&](int turn) {
    const double angle = std::fmod(turn + hue, 6.0);
    return static_cast<std::uint8_t>(brightness *
                                     (1 - 0.85 * std::clamp(std::min(angle, 4 - angle), 0.0, 1.0)));
  };
  return {channel(5), channel(3), channel(1)};
}

struct Rectangle {
  int x = 0, y = 0, width = 0, height = 0;

  bool meets(const Rectangle& other) const {
    return x < other.x + other.width && other.x < x + width && y < other.y + other.height &&
           other.y < y + height;
  }
};

/// A label that the font cannot spell gives way to the class's number, and a long one is cut.
std::string name_of(int index, const std::string& label) {
  constexpr std::size_t most_letters = 32;
  if (label == std::to_string(index) || !can_render(label)) return fmt::format("class {}", index);
  const std::u32string letters = code_points(label);
  if (letters.size() <= most_letters) return label;
  std::string name;
  for (const char32_t letter : letters.substr(0, most_letters - 3)) name += utf8_of(letter);
  return name + "...";
}

std::string caption_of(const auto& object) {
  return fmt::format("{} {:.0f}%", name_of(object.index, object.label), 100 * object.score);
}

/// Lines and letters scale with the image, so that it looks the same when fitted to a screen.
class Canvas {
 public:
  explicit Canvas(Image& image)
      : image_(image),
        side_(std::sqrt(1.0 * image.width * image.height)),
        line_(std::max(2, static_cast<int>(side_ / 250))) {}

  /// Tints the pixels of `area` for which `inside(x, y)` holds, and outlines them.
  template <typename Inside>
  void shade(const Rectangle& area, Colour colour, const Inside& inside) {
    const int edge = std::max(1, line_ / 2);
    for (int y = area.y; y < area.y + area.height; ++y) {
      for (int x = area.x; x < area.x + area.width; ++x) {
        if (!inside(x, y)) continue;
        const bool is_deep = inside(x - edge, y) && inside(x + edge, y) && inside(x, y - edge) &&
                             inside(x, y + edge);
        blend(x, y, colour, is_deep ? tint : solid);
      }
    }
  }

  Rectangle within(const Box& box) const {
    const auto pixel = [](float place, int size) {
      return static_cast<int>(std::lround(std::clamp<double>(place, 0, size)));
    };
    const int x = pixel(box.x0, image_.width);
    const int y = pixel(box.y0, image_.height);
    return {x, y, pixel(box.x1, image_.width) - x, pixel(box.y1, image_.height) - y};
  }

  void outline(const Rectangle& box, Colour colour) {
    fill({box.x, box.y, box.width, line_}, colour);
    fill({box.x, box.y + box.height - line_, box.width, line_}, colour);
    fill({box.x, box.y, line_, box.height}, colour);
    fill({box.x + box.width - line_, box.y, line_, box.height}, colour);
  }

  /// `weight` is its width, in usual lines. A stroke of no length is a dot.
  void stroke(double x0, double y0, double x1, double y1, Colour colour, double weight = 1) {
    const double radius = weight * line_ / 2, dx = x1 - x0, dy = y1 - y0;
    const auto reach = static_cast<float>(radius + 1);
    const auto [left, right] = std::minmax<float>({static_cast<float>(x0), static_cast<float>(x1)});
    const auto [top, bottom] = std::minmax<float>({static_cast<float>(y0), static_cast<float>(y1)});
    const Rectangle area = within({left - reach, top - reach, right + reach, bottom + reach});
    for (int y = area.y; y < area.y + area.height; ++y) {
      for (int x = area.x; x < area.x + area.width; ++x) {
        const double u = x + 0.5 - x0, v = y + 0.5 - y0;
        const double along = std::clamp((u * dx + v * dy) / (dx * dx + dy * dy + 1e-9), 0.0, 1.0);
        const double cover = radius + 0.5 - std::hypot(u - along * dx, v - along * dy);
        if (cover > 0) blend(x, y, colour, static_cast<int>(solid * std::min(cover, 1.0)));
      }
    }
  }

  /// Finds a label a place at the top of a box, or else one that no earlier label has.
  void label_box(const Rectangle& box, std::string_view text, Colour colour) {
    Label label = make_label(text, colour);
    const int height = label.area.height;
    const int bottom = box.y + box.height;
    place(std::move(label), box.x,
          {box.y - height, box.y, box.y + height, bottom - height, bottom});
  }

  void label_point(int x, int y, std::string_view text, Colour colour) {
    Label label = make_label(text, colour);
    const int left = x - label.area.width / 2;
    const int height = label.area.height;
    place(std::move(label), left, {y - height / 2, y - 3 * height / 2, y + height / 2});
  }

  /// Last of all, and the first label on top.
  void draw_labels() {
    for (const auto& [area, colour, text] : std::views::reverse(labels_)) {
      fill(area, colour);
      const bool is_light = 299 * colour[0] + 587 * colour[1] + 114 * colour[2] > 140'000;
      const Colour ink = is_light ? Colour{0, 0, 0} : Colour{255, 255, 255};
      const int left = area.x + (area.width - text.width) / 2;
      for (int i = 0; i < std::ssize(text.ink); ++i) {
        blend(left + i % text.width, area.y + i / text.width, ink, text.ink[i]);
      }
    }
  }

 private:
  struct Label {
    Rectangle area;
    Colour colour;
    TextPixels text;
  };

  Label make_label(std::string_view text, Colour colour) const {
    TextPixels pixels = render_text(text, std::clamp(side_ / 40, 12.0, 160.0));
    return {{0, 0, pixels.width + pixels.height / 2, pixels.height}, colour, std::move(pixels)};
  }

  void place(Label label, int left, std::initializer_list<int> tops) {
    Rectangle& area = label.area;
    area.x = std::max(0, std::min(left, image_.width - area.width));
    const auto is_free_at = [&](int top) {
      area.y = std::max(0, std::min(top, image_.height - area.height));
      return std::ranges::none_of(labels_,
                                  [&](const Label& each) { return each.area.meets(area); });
    };
    if (std::ranges::none_of(tops, is_free_at)) is_free_at(*tops.begin());
    labels_.push_back(std::move(label));
  }

  void fill(const Rectangle& area, Colour colour) {
    for (int y = area.y; y < area.y + area.height; ++y) {
      for (int x = area.x; x < area.x + area.width; ++x) blend(x, y, colour, solid);
    }
  }

  void blend(int x, int y, Colour colour, int opacity) {
    if (x < 0 || x >= image_.width || y < 0 || y >= image_.height) return;
    std::uint8_t* pixel = &image_.pixels[3 * (static_cast<std::size_t>(y) * image_.width + x)];
    for (int c = 0; c < 3; ++c) pixel[c] += (colour[c] - pixel[c]) * opacity / solid;
  }

  Image& image_;
  double side_;
  int line_;
  std::vector<Label> labels_;
};

bool is_background(const Segmentation::Segment& segment) {
  return segment.label == "0" || segment.label == "background" || segment.label == "__background__";
}

/// A point well inside a segment: the middle of a long run in a row, where its column is long too.
template <typename Inside>
std::pair<int, int> middle_of(const Rectangle& area, const Inside& inside) {
  std::pair best(area.x, area.y);
  int most_room = 0;
  for (int y = area.y; y < area.y + area.height; y += 1 + area.height / 32) {
    for (int x = area.x; x < area.x + area.width; ++x) {
      const int start = x;
      while (x < area.x + area.width && inside(x, y)) ++x;
      const int middle = (start + x) / 2;
      int reach = 1;
      while (reach < x - middle && y - reach >= area.y && y + reach < area.y + area.height &&
             inside(middle, y - reach) && inside(middle, y + reach)) {
        ++reach;
      }
      if (x == start || reach <= most_room) continue;
      most_room = reach;
      best = {middle, y};
    }
  }
  return best;
}

}  // namespace

void draw(Image& image, std::span<const Detection> objects) {
  Canvas canvas(image);
  for (const Detection& object : std::views::reverse(objects)) {
    if (!object.mask) continue;
    const Mask& mask = *object.mask;
    canvas.shade({mask.x, mask.y, mask.width, mask.height}, colour_of(object.index),
                 [&](int x, int y) {
                   const int u = x - mask.x;
                   const int v = y - mask.y;
                   return u >= 0 && u < mask.width && v >= 0 && v < mask.height &&
                          mask.pixels[static_cast<std::size_t>(v) * mask.width + u] != 0;
                 });
  }
  for (const Detection& object : std::views::reverse(objects)) {
    canvas.outline(canvas.within(object.box), colour_of(object.index));
  }
  for (const Detection& object : objects)
    canvas.label_box(canvas.within(object.box), caption_of(object), colour_of(object.index));
  canvas.draw_labels();
}

void draw(Image& image, std::span<const Pose> poses) {
  constexpr std::size_t joints_of_coco = 17;
  constexpr std::array<std::pair<int, int>, 16> limbs = {{{0, 1},
                                                          {0, 2},
                                                          {1, 3},
                                                          {2, 4},
                                                          {5, 6},
                                                          {5, 7},
                                                          {7, 9},
                                                          {6, 8},
                                                          {8, 10},
                                                          {5, 11},
                                                          {6, 12},
                                                          {11, 12},
                                                          {11, 13},
                                                          {13, 15},
                                                          {12, 14},
                                                          {14, 16}}};
  Canvas canvas(image);
  for (const Pose& pose : poses) {
    const std::vector<Keypoint>& points = pose.keypoints;
    canvas.outline(canvas.within(pose.box), colour_of(pose.index));
    canvas.label_box(canvas.within(pose.box), caption_of(pose), colour_of(pose.index));
    for (const auto& [a, b] :
         std::span(limbs).first(points.size() == joints_of_coco ? limbs.size() : 0)) {
      if (is_visible(points[a]) && is_visible(points[b]))
        canvas.stroke(points[a].x, points[a].y, points[b].x, points[b].y, colour_of(b + 1));
    }
    for (int i = 0; i < std::ssize(points); ++i) {
      const auto [x, y, score] = points[i];
      if (is_visible(points[i])) canvas.stroke(x, y, x, y, colour_of(i + 1), /*weight=*/3.5);
    }
  }
  canvas.draw_labels();
}

void draw(Image& image, std::span<const OrientedDetection> objects) {
  Canvas canvas(image);
  for (const OrientedDetection& object : objects) {
    const auto corners = object.box.corners();
    for (std::size_t i = 0; i < corners.size(); ++i) {
      const auto &from = corners[i], &to = corners[(i + 1) % corners.size()];
      canvas.stroke(from[0], from[1], to[0], to[1], colour_of(object.index));
    }
    const auto [x, y] = std::ranges::min(corners, {}, [](const auto& corner) { return corner[1]; });
    canvas.label_box(canvas.within({x, y, x, y}), caption_of(object), colour_of(object.index));
  }
  canvas.draw_labels();
}

void draw(Image& image, const Segmentation& segmentation) {
  Canvas canvas(image);
  for (const Segmentation::Segment& segment : segmentation.segments) {
    if (is_background(segment)) continue;
    // The image's edge is no edge of a segment.
    const auto inside = [&](int x, int y) {
      const std::size_t row = std::clamp(y, 0, image.height - 1);
      return segmentation.classes[row * image.width + std::clamp(x, 0, image.width - 1)] ==
             segment.index;
    };
    const Rectangle area = canvas.within(segment.box);
    canvas.shade(area, colour_of(segment.index), inside);
    const auto [x, y] = middle_of(area, inside);
    canvas.label_point(x, y, name_of(segment.index, segment.label), colour_of(segment.index));
  }
  canvas.draw_labels();
}

}  // namespace ferry
