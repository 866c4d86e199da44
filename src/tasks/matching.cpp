#include "tasks/matching.h"

#include <algorithm>

#include "base/difference.h"
#include "base/error.h"
#include "base/tensor.h"
#include "tasks/boxes.h"

namespace ferry {
namespace {

/// A match may score this far under the threshold, so that a box which only just passed it is not
/// counted as lost.
constexpr double score_slack = 0.1;
constexpr float least_overlap = 0.5F;

/// A box that was clipped to nothing overlaps nothing, not even itself.
float likeness_of(const Box& a, const Box& b) {
  const bool is_same = a.x0 == b.x0 && a.y0 == b.y0 && a.x1 == b.x1 && a.y1 == b.y1;
  return is_same ? 1 : iou_of(a, b);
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
  std::vector<Detection> first = reader.detect(before, geometry, options);
  std::vector<Detection> second = reader.detect(after, geometry, options);
  const auto counts = [&](const Detection& object) { return object.score > threshold; };

  struct Link {
    float overlap;
    std::size_t i, j;
  };
  std::vector<Link> links;
  for (std::size_t i = 0; i < first.size(); ++i) {
    for (std::size_t j = 0; j < second.size(); ++j) {
      if (first[i].index != second[j].index || !(counts(first[i]) || counts(second[j]))) continue;
      const float overlap = likeness_of(first[i].box, second[j].box);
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
  for (const auto& [was, is] : matching.pairs) {
    were.insert(were.end(), {was.box.x0, was.box.y0, was.box.x1, was.box.y1});
    are.insert(are.end(), {is.box.x0, is.box.y0, is.box.x1, is.box.y1});
  }
  return measure_error({{"boxes", view_of(were)}, {"scores", best_scores(reader, before)}},
                       {{"boxes", view_of(are)}, {"scores", best_scores(reader, after)}})
      .snr_db;
}

}  // namespace ferry
