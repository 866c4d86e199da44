#include "tasks/boxes.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "image/recipe.h"
#include "tasks/obb.h"
#include "tasks/scores.h"

namespace ferry {
namespace {

using Form = Recipe::Boxes::Form;
using Background = HeadTraits::Background;

class Decoder {
 public:
  Decoder(const FloatOutputs& outputs, const DetectorLayout& layout, int width, int height,
          double threshold)
      : outputs_(outputs),
        layout_(layout),
        boxes_(outputs, layout.boxes),
        scores_(outputs, layout.scores),
        across_(layout.units == Recipe::Boxes::Units::fractions ? width : 1),
        down_(layout.units == Recipe::Boxes::Units::fractions ? height : 1),
        threshold_(static_cast<float>(threshold)) {}

  std::vector<ScoredBox> decode() && {
    if (layout_.classes) {
      read_finished_rows();
    } else if (layout_.traits().background != Background::none) {
      read_softmax();
    } else if (layout_.head == Recipe::Head::detr_sigmoid) {
      read_every_class();
    } else {
      read_best_class();
    }
    return std::move(found_);
  }

 private:
  void read_finished_rows() {
    const Table classes(outputs_, *layout_.classes);
    const Table objects(outputs_, layout_.objectness.value_or(layout_.scores));
    const Table images(outputs_, layout_.image.value_or(layout_.scores));
    for (std::size_t row = 0; row < layout_.rows; ++row) {
      // A fixed batch is filled with copies of the image, and a batch index of -1 ends the rows.
      if (layout_.image && images.at(row) < 0) break;
      if (layout_.image && images.at(row) > 0) continue;
      if (scores_.at(row) == -1 && layout_.kind == Recipe::Scores::probabilities)
        continue;  // Padding.
      const float score =
          probability(scores_.at(row)) * (layout_.objectness ? probability(objects.at(row)) : 1);
      if (score > threshold_) add(row, class_number(classes.at(row)), score);
    }
  }

  void read_softmax() {
    const std::size_t columns = layout_.scores.count;
    const std::size_t first = layout_.traits().background == Background::first ? 1 : 0;
    for (std::size_t row = 0; row < layout_.rows; ++row) {
      const std::size_t best = scores_.best(row, first, first + columns - 1);
      const std::size_t index = layout_.counts_background ? best : best - first;
      if (layout_.kind != Recipe::Scores::logits) {
        add(row, index, probability(scores_.at(row, best)));
        continue;
      }
      double total = 0;
      for (std::size_t i = 0; i < columns; ++i) {
        total += std::exp(static_cast<double>(scores_.at(row, i)) - scores_.at(row, best));
      }
      add(row, index, static_cast<float>(1 / total));
    }
  }

  /// One box may stand for several classes.
  void read_every_class() {
    for (std::size_t row = 0; row < layout_.rows; ++row) {
      for (std::size_t i = 0; i < layout_.scores.count; ++i) {
        add(row, i, probability(scores_.at(row, i)));
      }
    }
  }

  void read_best_class() {
    const Table objects(outputs_, layout_.objectness.value_or(layout_.scores));
    for (std::size_t row = 0; row < layout_.rows; ++row) {
      const float objectness = layout_.objectness ? probability(objects.at(row)) : 1;
      if (objectness <= threshold_) continue;
      const std::size_t best = scores_.best(row, 0, layout_.scores.count);
      add(row, best, objectness * probability(scores_.at(row, best)));
    }
  }

  void add(std::size_t row, std::size_t index, float score) {
    if (std::isnan(score)) refuse_value(INFINITY, "a finite score");
    if (score > threshold_) found_.push_back({static_cast<int>(index), score, box_at(row), row});
  }

  Box box_at(std::size_t row) const {
    std::array<float, 4> values{};
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = boxes_.at(row, i);
      if (!std::isfinite(values[i])) refuse_value(values[i], "a box");
    }
    const auto [a, b, c, d] = values;
    Box box{a, b, c, d};
    if (layout_.form == Form::yxyx) box = {b, a, d, c};
    if (layout_.form == Form::xywh) box = {a, b, a + c, b + d};
    if (layout_.form == Form::cxcywh) box = {a - c / 2, b - d / 2, a + c / 2, b + d / 2};
    return {box.x0 * across_, box.y0 * down_, box.x1 * across_, box.y1 * down_};
  }

  float probability(float score) const {
    const double value = probability_from(score, layout_.kind);
    if (value < -probability_slack || value > 1 + probability_slack) {
      refuse_value(score, "a score from 0 to 1");
    }
    return static_cast<float>(value);
  }

  std::size_t class_number(float value) const {
    if (value < 0 || value > 1e7F || value != std::floor(value)) {
      refuse_value(value, "a class's number");
    }
    return static_cast<std::size_t>(value);
  }

  [[noreturn]] void refuse_value(float value, std::string_view expected) const {
    throw LayoutMismatch(layout_.head, fmt::format("{:g} where that has {}", value, expected));
  }

  const FloatOutputs& outputs_;
  const DetectorLayout& layout_;
  Table boxes_;
  Table scores_;
  float across_;
  float down_;
  float threshold_;
  std::vector<ScoredBox> found_;
};

/// Greedy NMS within each class. Stopping at `top` bounds its time, whatever the threshold.
std::vector<ScoredBox> suppress(std::span<const ScoredBox> sorted, double iou, std::size_t top) {
  std::vector<ScoredBox> kept;
  for (const ScoredBox& candidate : sorted) {
    if (kept.size() == top) break;
    const auto covers = [&](const ScoredBox& better) {
      return better.index == candidate.index && iou_of(better.box, candidate.box) > iou;
    };
    if (std::ranges::none_of(kept, covers)) kept.push_back(candidate);
  }
  return kept;
}

}  // namespace

LayoutMismatch::LayoutMismatch(Recipe::Head head, std::string what)
    : Error(
          fmt::format("its outputs are shaped as the head {}, but hold {}; give the right --head, "
                      "or export the model with its decoding step",
                      word_for(head), what)),
      found(std::move(what)) {}

Table::Table(const FloatOutputs& outputs, const Columns& columns)
    : values_(outputs[columns.output].values<float>()),
      row_step_(columns.is_transposed ? 1 : columns.total),
      column_step_(columns.is_transposed ? values_.size() / columns.total : 1),
      first_(columns.first * column_step_) {}

std::size_t Table::best(std::size_t row, std::size_t first, std::size_t end) const {
  std::size_t column = first;
  float highest = at(row, first);
  for (std::size_t i = first + 1; i < end; ++i) {
    if (at(row, i) > highest) highest = at(row, column = i);
  }
  return column;
}

float iou_of(const Box& a, const Box& b) {
  const auto area = [](const Box& box) { return (box.x1 - box.x0) * (box.y1 - box.y0); };
  const float width = std::min(a.x1, b.x1) - std::max(a.x0, b.x0);
  const float height = std::min(a.y1, b.y1) - std::max(a.y0, b.y0);
  if (width <= 0 || height <= 0) return 0;
  return width * height / (area(a) + area(b) - width * height);
}

std::vector<ScoredBox> boxes_above(double threshold, const FloatOutputs& outputs,
                                   const DetectorLayout& layout, int width, int height) {
  return Decoder(outputs, layout, width, height, threshold).decode();
}

std::vector<ScoredBox> find_boxes(const FloatOutputs& outputs, const DetectorLayout& layout,
                                  int width, int height, const DetectOptions& options) {
  const HeadTraits& head = layout.traits();
  std::vector<ScoredBox> found =
      boxes_above(options.threshold.value_or(head.threshold), outputs, layout, width, height);
  std::ranges::stable_sort(found, std::greater(), &ScoredBox::score);
  const auto top = static_cast<std::size_t>(options.top);
  if (head.iou > 0 && layout.is_oriented) {
    const Table angles(outputs, *layout.extras);
    return suppress_oriented(found, angles, options.iou.value_or(head.iou), top);
  }
  if (head.iou > 0) return suppress(found, options.iou.value_or(head.iou), top);
  found.resize(std::min(found.size(), top));
  return found;
}

}  // namespace ferry
