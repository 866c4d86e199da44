// The task obb: objects in oriented boxes, as aerial images and documents need.
#include "tasks/obb.h"

#include <numbers>

#include "image/draw/draw.h"
#include "tasks/answer.h"
#include "tasks/show.h"

namespace ferry {
namespace {

using Objects = std::vector<OrientedDetection>;

/// The mean and the covariance of the points in a box.
struct Gaussian {
  double x, y, xx, yy, xy;

  explicit Gaussian(const OrientedBox& box) : x(box.x), y(box.y) {
    const double along = box.width * box.width / 12, across = box.height * box.height / 12;
    const double cos = std::cos(box.angle), sin = std::sin(box.angle);
    xx = along * cos * cos + across * sin * sin;
    yy = along * sin * sin + across * cos * cos;
    xy = (along - across) * cos * sin;
  }

  double determinant() const { return std::max(0.0, xx * yy - xy * xy); }

  double overlap(const Gaussian& other) const {
    constexpr double tiny = 1e-7;
    Gaussian sum = *this;
    sum.xx += other.xx;
    sum.yy += other.yy;
    sum.xy += other.xy;
    const double dx = x - other.x, dy = y - other.y;
    const double apart =
        (sum.yy * dx * dx - 2 * sum.xy * dx * dy + sum.xx * dy * dy) / (sum.determinant() + tiny);
    const double unlike =
        sum.determinant() / (4 * std::sqrt(determinant() * other.determinant()) + tiny);
    const double bhattacharyya = std::max(0.0, apart / 4 + std::log(unlike + tiny) / 2);
    return 1 - std::sqrt(1 - std::exp(-bhattacharyya));
  }
};

OrientedBox turned(const Box& box, float angle) {
  return {(box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2, box.x1 - box.x0, box.y1 - box.y0, angle};
}

std::size_t count_extras(const Recipe& /*recipe*/) { return 1; }

void read_angle(Finding& found, const Box& box, std::span<const float> extras,
                const Recipe& /*recipe*/, const Geometry& geometry) {
  const auto x = [&](float place) { return static_cast<float>(geometry.x.to_image(place)); };
  const auto y = [&](float place) { return static_cast<float>(geometry.y.to_image(place)); };
  found.oriented = turned({x(box.x0), y(box.y0), x(box.x1), y(box.y1)}, extras[0]);
  found.box = box_around(*found.oriented);
}

std::any decode(const OutputReader& reader, const Tensors& outputs, const Geometry& geometry,
                const DetectOptions& options) {
  Objects objects;
  for (const Finding& found : reader.detect(outputs, geometry, options))
    objects.push_back({found.index, found.label, found.score, *found.oriented});
  return objects;
}

void add_json(Json& object, const Answer& answer) {
  Json& list = object["detections"] = Json::array();
  for (const auto& [index, label, score, box] : answer.as<Objects>()) {
    Json& entry = list.emplace_back(object_json(index, label, score));
    entry["center"] = point_json(box.x, box.y);
    entry["size"] = point_json(box.width, box.height);
    entry["angle"] = rounded(box.angle, float_digits);
    for (const auto [x, y] : box.corners()) entry["corners"].push_back(point_json(x, y));
  }
}

std::string to_text(const Answer& answer) {
  std::string text;
  for (const auto& [index, label, score, box] : answer.as<Objects>()) {
    text += score_line(
        score, index, label,
        fmt::format("  {:.0f} by {:.0f} at ({:.0f}, {:.0f}), turned {:.1f} degrees", box.width,
                    box.height, box.x, box.y, box.angle * 180 / std::numbers::pi));
  }
  return text.empty() ? no_object_line : text;
}

void draw_answer(Image& image, const Answer& answer) { draw(image, answer.as<Objects>()); }

constexpr std::string_view example = R"(
    for (const ferry::OrientedDetection& object : model.obb(argv[i])) {
      std::cout << "  " << object.label << ' ' << object.score << " with corners";
      for (const auto [x, y] : object.box.corners()) std::cout << ' ' << x << ',' << y;
      std::cout << '\n';
    }
)";

}  // namespace

Box box_around(const OrientedBox& box) {
  Box around{box.x, box.y, box.x, box.y};
  for (const auto [x, y] : box.corners())
    around = {std::min(around.x0, x), std::min(around.y0, y), std::max(around.x1, x),
              std::max(around.y1, y)};
  return around;
}

float iou_of(const OrientedBox& a, const OrientedBox& b) {
  return static_cast<float>(Gaussian(a).overlap(Gaussian(b)));
}

std::vector<ScoredBox> suppress_oriented(std::span<const ScoredBox> sorted, const Table& angles,
                                         double iou, std::size_t top) {
  constexpr std::size_t most_candidates = 30'000;
  std::vector<ScoredBox> kept;
  std::vector<Gaussian> seen;
  for (const ScoredBox& candidate : sorted.first(std::min(sorted.size(), most_candidates))) {
    if (kept.size() == top) break;
    const Gaussian own(turned(candidate.box, angles.at(candidate.row)));
    bool is_covered = false;
    for (std::size_t i = 0; i < seen.size() && !is_covered; ++i)
      is_covered = sorted[i].index == candidate.index && seen[i].overlap(own) > iou;
    if (!is_covered) kept.push_back(candidate);
    seen.push_back(own);
  }
  return kept;
}

extern constinit const TaskDefinition obb_task = {
    .has_scores = true,
    .decode_image = decode,
    .count_extras = count_extras,
    .read_extras = read_angle,
    .add_json = add_json,
    .to_text = to_text,
    .draw = draw_answer,
    .example = example,
};

}  // namespace ferry
