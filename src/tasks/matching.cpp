#include "tasks/matching.h"

#include <algorithm>

#include "base/difference.h"
#include "base/error.h"
#include "base/tensor.h"
#include "image/draw/draw.h"
#include "tasks/boxes.h"
#include "tasks/obb.h"

namespace ferry {
namespace {

/// A match may score this far under the threshold, so that a box which only just passed it is not
/// counted as lost.
constexpr double score_slack = 0.1;
constexpr float least_overlap = 0.5F;

/// A box that was clipped to nothing overlaps nothing, not even itself.
float likeness_of(const Finding& first, const Finding& second) {
  const Box &a = first.box, &b = second.box;
  if (a.x0 == b.x0 && a.y0 == b.y0 && a.x1 == b.x1 && a.y1 == b.y1) return 1;
  return first.oriented ? iou_of(*first.oriented, *second.oriented) : iou_of(a, b);
}

Tensor view_of(const std::vector<float>& values) {
  return values.empty() ? Tensor() : Tensor::view(values.data(), {std::ssize(values)});
}

}  // namespace

Geometry geometry_of_input(const Tensor& input, const Recipe& recipe) {
  const Shape& shape = input.shape();
  if (shape.size() < 3) refuse("the input is {}, which is no image", describe(input));
  const auto end = shape.end() - (recipe.layout == Recipe::Layout::nhwc ? 1 : 0);
  return geometry_of(static_cast<int>(end[-1]), static_cast<int>(end[-2]), Recipe());
}

Matching match_objects(const OutputReader& reader, const Tensors& before, const Tensors& after,
                       const Geometry& geometry) {
  const double threshold = reader.detector_layouts(before).front().traits().threshold;
  const DetectOptions options{.threshold = threshold - score_slack};
  std::vector<Finding> first = reader.detect(before, geometry, options);
  std::vector<Finding> second = reader.detect(after, geometry, options);
  const auto counts = [&](const Detection& object) { return object.score > threshold; };

  struct Link {
    float overlap;
    std::size_t i, j;
  };
  std::vector<Link> links;
  for (std::size_t i = 0; i < first.size(); ++i) {
    for (std::size_t j = 0; j < second.size(); ++j) {
      if (first[i].index != second[j].index || !(counts(first[i]) || counts(second[j]))) continue;
      const float overlap = likeness_of(first[i], second[j]);
      if (overlap >= least_overlap) links.push_back({overlap, i, j});
    }
  }
  std::ranges::sort(links, {}, [](const Link& l) { return std::tuple(-l.overlap, l.i, l.j); });

  Matching matching;
  matching.lost = matching.before = std::ranges::count_if(first, counts);
  matching.added = std::ranges::count_if(second, counts);
  std::vector<bool> has_match(first.size()), is_match(second.size());
  for (const auto& [overlap, i, j] : links) {
    if (has_match[i] || is_match[j]) continue;
    has_match[i] = is_match[j] = true;
    matching.lost -= counts(first[i]);
    matching.added -= counts(second[j]);
    matching.overlaps += overlap;
    matching.pairs.emplace_back(std::move(first[i]), std::move(second[j]));
  }
  return matching;
}

double iou_of(const Mask& a, const Mask& b) {
  const auto at = [](const Mask& mask, int x, int y) {
    return mask.pixels[static_cast<std::size_t>(y - mask.y) * mask.width + (x - mask.x)];
  };
  std::int64_t both = 0;
  for (int y = std::max(a.y, b.y); y < std::min(a.y + a.height, b.y + b.height); ++y) {
    for (int x = std::max(a.x, b.x); x < std::min(a.x + a.width, b.x + b.width); ++x) {
      both += at(a, x, y) & at(b, x, y);
    }
  }
  const auto either = std::ranges::count(a.pixels, 1) + std::ranges::count(b.pixels, 1) - both;
  return either == 0 ? 1 : 1.0 * both / either;
}

double keypoint_similarity(const Finding& first, const Finding& second) {
  constexpr double tolerance = 0.1;  // Of the object's size.
  const Box& box = first.box;
  const double area = std::max(1.0F, (box.x1 - box.x0) * (box.y1 - box.y0));
  double sum = 0, count = 0;
  for (std::size_t i = 0; i < first.keypoints.size(); ++i) {
    const Keypoint &a = first.keypoints[i], &b = second.keypoints.at(i);
    if (!is_visible(a)) continue;
    sum += std::exp(-(std::pow(a.x - b.x, 2) + std::pow(a.y - b.y, 2)) /
                    (2 * area * tolerance * tolerance));
    ++count;
  }
  return count > 0 ? sum / count : 1;
}

Tensor best_scores(const OutputReader& reader, const Tensors& outputs) {
  constexpr int count = 8;
  const std::vector<ScoredBox> best =
      find_boxes(FloatOutputs(outputs), reader.detector_layouts(outputs).front(), 1, 1,
                 {.threshold = 0, .top = count});
  Tensor scores(ElementType::float32, {count});
  for (std::size_t i = 0; i < count; ++i)
    scores.values<float>()[i] = i < best.size() ? best[i].score : 0;
  return scores;
}

double snr_of_objects(const OutputReader& reader, const Tensors& before, const Tensors& after,
                      const Geometry& geometry) {
  const Matching matching = match_objects(reader, before, after, geometry);
  if (matching.lost + matching.added > 0) return -most_decibels;
  std::vector<float> were, are;
  const auto add = [](std::vector<float>& places, const Finding& found) {
    places.insert(places.end(), {found.box.x0, found.box.y0, found.box.x1, found.box.y1});
    for (const Keypoint& point : found.keypoints) places.insert(places.end(), {point.x, point.y});
    if (!found.oriented) return;
    // Mirrored angles have the same upright box.
    const OrientedBox& box = *found.oriented;
    places.push_back((box.width - box.height) * std::sin(2 * box.angle));
  };
  for (const auto& [was, is] : matching.pairs) {
    add(were, was);
    add(are, is);
  }
  return measure_error({{"boxes", view_of(were)}, {"scores", best_scores(reader, before)}},
                       {{"boxes", view_of(are)}, {"scores", best_scores(reader, after)}})
      .snr_db;
}

}  // namespace ferry
