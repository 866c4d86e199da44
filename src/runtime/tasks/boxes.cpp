#include "runtime/tasks/boxes.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "image/recipe.h"
#include "runtime/tasks/floats.h"

namespace ferry {
namespace {

using Head = Recipe::Head;

/// How far past 1 a quantized probability may be.
constexpr float slack = 0.05F;

class Decoder {
 public:
  Decoder(const Tensors& outputs, const DetectorLayout& layout, int width, int height,
          double threshold)
      : outputs_(outputs),
        layout_(layout),
        boxes_(floats_of(outputs, layout.boxes), layout.scores.empty() ? layout.columns : 4,
               layout.is_transposed),
        width_(static_cast<float>(width)),
        height_(static_cast<float>(height)),
        threshold_(static_cast<float>(threshold)) {}

  std::vector<ScoredBox> decode() {
    switch (layout_.head) {
      case Head::detr: read_softmax(); break;
      case Head::detr_sigmoid: read_sigmoids(); break;
      case Head::lists: read_lists(); break;
      default: is_finished() ? read_finished_rows() : read_class_columns();
    }
    return std::move(found_);
  }

 private:
  /// The last class stands for no object.
  void read_softmax() {
    const Rows logits(floats_of(outputs_, layout_.scores), layout_.columns);
    for (std::size_t row = 0; row < layout_.rows; ++row) {
      const std::size_t best = best_column(logits, row, 0, layout_.columns - 1);
      double total = 0;
      for (std::size_t i = 0; i < layout_.columns; ++i) {
        total += std::exp(static_cast<double>(logits.at(row, i)) - logits.at(row, best));
      }
      add(row, best, static_cast<float>(1 / total));
    }
  }

  /// One box may stand for several classes.
  void read_sigmoids() {
    const Rows logits(floats_of(outputs_, layout_.scores), layout_.columns);
    for (std::size_t row = 0; row < layout_.rows; ++row) {
      for (std::size_t i = 0; i < layout_.columns; ++i) {
        add(row, i, 1 / (1 + std::exp(-logits.at(row, i))));
      }
    }
  }

  void read_lists() {
    const Rows scores(floats_of(outputs_, layout_.scores), 1);
    const Rows classes(floats_of(outputs_, layout_.classes), 1);
    for (std::size_t row = 0; row < layout_.rows; ++row) {
      if (scores.at(row, 0) <= threshold_) continue;  // Padding may have any class.
      add(row, class_number(classes.at(row, 0)), probability(scores.at(row, 0)));
    }
  }

  /// RT-DETR's rows end in a score and a class, or in older exports in a score for each class.
  bool is_finished() const {
    if (layout_.head != Head::rtdetr || layout_.columns != 6) return layout_.head == Head::rows;
    for (std::size_t row = 0; row < layout_.rows; ++row) {
      if (boxes_.at(row, 5) != std::floor(boxes_.at(row, 5))) return false;
    }
    return true;
  }

  void read_finished_rows() {
    for (std::size_t row = 0; row < layout_.rows; ++row) {
      const float score = probability(boxes_.at(row, 4));
      if (score > threshold_) add(row, class_number(boxes_.at(row, 5)), score);
    }
  }

  void read_class_columns() {
    const bool has_objectness = layout_.head == Head::yolov5;
    const std::size_t first = has_objectness ? 5 : 4;
    for (std::size_t row = 0; row < layout_.rows; ++row) {
      const float objectness = has_objectness ? probability(boxes_.at(row, 4)) : 1;
      if (objectness <= threshold_) continue;
      const auto best = best_column(boxes_, row, first, layout_.columns - layout_.coefficients);
      add(row, best - first, objectness * probability(boxes_.at(row, best)));
    }
  }

  static std::size_t best_column(const Rows& table, std::size_t row, std::size_t first,
                                 std::size_t end) {
    std::size_t best = first;
    float highest = table.at(row, first);
    for (std::size_t i = first + 1; i < end; ++i) {
      if (table.at(row, i) > highest) highest = table.at(row, best = i);
    }
    return best;
  }

  void add(std::size_t row, std::size_t index, float score) {
    if (std::isnan(score)) refuse_value(INFINITY, "a finite score");
    if (score > threshold_) found_.push_back({static_cast<int>(index), score, box_at(row), row});
  }

  Box box_at(std::size_t row) const {
    const bool has_corners = layout_.head == Head::rows || layout_.head == Head::lists;
    const bool has_pixels =
        has_corners || layout_.head == Head::yolov5 || layout_.head == Head::yolov8;
    std::array<float, 4> values{};
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = boxes_.at(row, i);
      if (!std::isfinite(values[i])) refuse_value(values[i], "a box");
      if (!has_pixels && std::abs(values[i]) > 2) refuse_value(values[i], "a box from 0 to 1");
    }
    const auto [x, y, w, h] = values;
    if (has_corners) return {x, y, w, h};
    const float across = has_pixels ? 1 : width_;
    const float down = has_pixels ? 1 : height_;
    return {(x - w / 2) * across, (y - h / 2) * down, (x + w / 2) * across, (y + h / 2) * down};
  }

  float probability(float value) const {
    if (value < -slack || value > 1 + slack) refuse_value(value, "a score from 0 to 1");
    return value;
  }

  std::size_t class_number(float value) const {
    if (value < 0 || value > 1e7F || value != std::floor(value)) {
      refuse_value(value, "a class's number");
    }
    return static_cast<std::size_t>(value);
  }

  [[noreturn]] void refuse_value(float value, std::string_view expected) const {
    refuse(
        "its outputs are shaped as the head {}, but hold {:g} where that has {}; give the right "
        "\"head\" in the recipe, or export the model with its decoding step",
        word_for(layout_.head), value, expected);
  }

  const Tensors& outputs_;
  const DetectorLayout& layout_;
  Rows boxes_;
  float width_;
  float height_;
  float threshold_;
  std::vector<ScoredBox> found_;
};

/// Greedy NMS within each class. Stopping at `top` bounds its time, whatever the threshold.
std::vector<ScoredBox> suppress(std::span<const ScoredBox> sorted, double iou, std::size_t top) {
  std::vector<ScoredBox> kept;
  for (const ScoredBox& candidate : sorted) {
    if (kept.size() == top) break;
    const auto covers = [&](const ScoredBox& better) {
      return better.index == candidate.index && overlap_of(better.box, candidate.box) > iou;
    };
    if (std::ranges::none_of(kept, covers)) kept.push_back(candidate);
  }
  return kept;
}

}  // namespace

Rows::Rows(Tensor floats, std::size_t columns, bool is_transposed)
    : floats_(std::move(floats)),
      values_(floats_.values<float>().data()),
      row_step_(is_transposed ? 1 : columns),
      column_step_(is_transposed ? floats_.size() / columns : 1) {}

float overlap_of(const Box& a, const Box& b) {
  const auto area = [](const Box& box) { return (box.x1 - box.x0) * (box.y1 - box.y0); };
  const float width = std::min(a.x1, b.x1) - std::max(a.x0, b.x0);
  const float height = std::min(a.y1, b.y1) - std::max(a.y0, b.y0);
  if (width <= 0 || height <= 0) return 0;
  return width * height / (area(a) + area(b) - width * height);
}

std::vector<ScoredBox> find_boxes(const Tensors& outputs, const DetectorLayout& layout, int width,
                                  int height, const DetectOptions& options) {
  const double threshold = options.threshold.value_or(layout.usual_threshold());
  std::vector<ScoredBox> found = Decoder(outputs, layout, width, height, threshold).decode();
  std::ranges::stable_sort(found, std::greater(), &ScoredBox::score);
  const auto top = static_cast<std::size_t>(options.top);
  if (layout.head == Head::yolov5 || layout.head == Head::yolov8) {
    return suppress(found, options.iou.value_or(layout.usual_iou()), top);
  }
  found.resize(std::min(found.size(), top));
  return found;
}

}  // namespace ferry
