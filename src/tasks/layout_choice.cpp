#include "tasks/layout_choice.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <ranges>

#include "image/recipe.h"
#include "tasks/boxes.h"
#include "tasks/scores.h"

namespace ferry {
namespace {

using Head = Recipe::Head;
using Form = Recipe::Boxes::Form;
using Units = Recipe::Boxes::Units;
using Scores = Recipe::Scores;
using Background = HeadTraits::Background;

/// What the four box columns hold. Rows that only pad the table are left out.
struct BoxSurvey {
  BoxSurvey(const FloatOutputs& outputs, const DetectorLayout& layout) {
    const Table boxes(outputs, layout.boxes);
    const Table scores(outputs, layout.scores);
    std::array<float, 4> last{};
    for (std::size_t row = 0; row < layout.rows; ++row) {
      const std::array box = {boxes.at(row, 0), boxes.at(row, 1), boxes.at(row, 2),
                              boxes.at(row, 3)};
      const bool is_padding =
          layout.classes && layout.kind == Scores::probabilities && scores.at(row) <= 0;
      if (is_padding || box == last) continue;
      last = box;
      ++distinct;
      inverted += box[2] < box[0] || box[3] < box[1];
      negative += box[2] < 0 || box[3] < 0;
      const bool has_size = layout.form == Form::cxcywh || layout.form == Form::xywh;
      oversized +=
          std::max(box[2] - (has_size ? 0 : box[0]), box[3] - (has_size ? 0 : box[1])) > 1.2;
      for (const float value : box) largest = std::max(largest, std::abs(value));
    }
  }

  std::size_t distinct = 0;
  std::size_t inverted = 0;   ///< If read as corners.
  std::size_t negative = 0;   ///< If read as position and size.
  std::size_t oversized = 0;  ///< If read as normalized.
  float largest = 0;
};

bool has_corners(const DetectorLayout& layout) {
  return layout.form == Form::xyxy || layout.form == Form::yxyx;
}

/// Scores in an output of their own may be logits. Those in a table with the boxes never are.
Scores kind_in(const FloatOutputs& outputs, const DetectorLayout& layout, const Recipe& recipe,
               const OutputRange& range) {
  if (recipe.scores != Scores::automatic) return recipe.scores;
  if (layout.classes || layout.scores.output == layout.boxes.output) return Scores::probabilities;
  if (range.is_probability() || range.is_logarithm) return known_scores(recipe.scores, range);
  const auto is_share = [](float score) { return score >= 0 && score <= 1; };
  const bool is_stated_detr = recipe.head == layout.head && layout.traits().is_detr;
  return !is_stated_detr &&
                 std::ranges::all_of(outputs[layout.scores.output].values<float>(), is_share)
             ? Scores::probabilities
             : Scores::logits;
}

bool every_row(const DetectorLayout& layout, const std::function<bool(std::size_t)>& holds) {
  for (std::size_t row = 0; row < layout.rows; ++row) {
    if (!holds(row)) return false;
  }
  return true;
}

bool most_rows(const DetectorLayout& layout, const std::function<bool(std::size_t)>& holds,
               double share = 0.5) {
  std::size_t count = 0;
  for (std::size_t row = 0; row < layout.rows; ++row) count += holds(row);
  return count > share * layout.rows;
}

/// Settles the units, and says what the values hold that the layout cannot. Empty if they fit.
std::string mismatch_of_boxes(const FloatOutputs& outputs, DetectorLayout& layout) {
  // A normalized box may pass the edge, but no image has all its objects within four pixels.
  constexpr float most_fraction = 4;
  const BoxSurvey survey(outputs, layout);
  const bool is_oversized = 2 * survey.oversized > survey.distinct;
  if (layout.units == Units::automatic) {
    // But a post-processed head may have found just one tiny object, in the corner.
    const bool is_speck = layout.classes && survey.distinct == 1 && is_oversized;
    const bool is_small = survey.distinct > 0 && survey.largest <= most_fraction && !is_speck;
    layout.units = is_small || layout.traits().is_detr ? Units::fractions : Units::pixels;
  }
  if (layout.units == Units::fractions && survey.largest > most_fraction) {
    return fmt::format("{:g} where that has a box from 0 to 1", survey.largest);
  }
  if (layout.units == Units::fractions && is_oversized) return "boxes larger than the image";
  if (10 * (has_corners(layout) ? survey.inverted : survey.negative) <= survey.distinct) return "";
  return has_corners(layout) ? "boxes that end before they begin" : "boxes of a negative size";
}

std::string mismatch_of_scores(const FloatOutputs& outputs, const DetectorLayout& layout) {
  if (layout.classes) {
    const Table classes(outputs, *layout.classes);
    const Table images(outputs, layout.image.value_or(*layout.classes));
    for (std::size_t row = 0; row < layout.rows; ++row) {
      for (const float number : {classes.at(row), images.at(row)}) {
        if (number == std::floor(number)) continue;
        return fmt::format("{:g} where that has a class's number or an image's", number);
      }
    }
    if (layout.image && layout.rows > 0 && images.at(0) > 0) {
      return fmt::format("{:g} where that has the first image's number", images.at(0));
    }
  }
  if (layout.traits().background == Background::none || layout.kind != Scores::probabilities)
    return "";
  const Table scores(outputs, layout.scores);
  const auto is_whole = [&](std::size_t row) {
    double total = 0;
    for (std::size_t i = 0; i < layout.scores.count; ++i) total += scores.at(row, i);
    return std::abs(total - 1) < probability_slack;
  };
  return layout.rows == 0 || most_rows(layout, is_whole) ? "" : "scores that do not sum to 1";
}

std::string misfit_when_decoded(const FloatOutputs& outputs, const DetectorLayout& layout,
                                const Recipe& recipe) {
  try {
    const auto labels = std::ssize(recipe.labels);
    for (const ScoredBox& box : boxes_above(layout.traits().threshold, outputs, layout, 1, 1)) {
      if (labels == 0 || box.index < labels) continue;
      return fmt::format("the class {}, but there are {} labels", box.index, labels);
    }
    return "";
  } catch (const LayoutMismatch& mismatch) {
    return mismatch.found;
  }
}

/// Layouts that no known exporter writes, which are used only if the recipe states them.
bool is_unusual(const DetectorLayout& layout, const Recipe& recipe) {
  if (layout.form == Form::yxyx && recipe.boxes.form != Form::yxyx) {
    if (layout.units != Units::fractions) return true;
  }
  if (recipe.head != Head::automatic) return false;
  if (layout.head == Head::detr_sigmoid) return layout.kind != Scores::logits;
  return layout.head == Head::dense && layout.form == Form::cxcywh &&
         layout.kind == Scores::logits && layout.units == Units::fractions;
}

/// In a raw head, most rows hold no object.
bool is_mostly_empty(const FloatOutputs& outputs, const DetectorLayout& layout) {
  if (layout.classes) return true;
  const HeadTraits& head = layout.traits();
  if (head.background == Background::none) {
    return 2 * boxes_above(head.threshold, outputs, layout, 1, 1).size() < layout.rows;
  }
  const Table scores(outputs, layout.scores);
  const std::size_t count = layout.scores.count;
  const std::size_t background = head.background == Background::first ? 0 : count - 1;
  const auto is_empty = [&](std::size_t row) { return scores.best(row, 0, count) == background; };
  return most_rows(layout, is_empty, /*halfway from chance to all*/ (1 + 1.0 / count) / 2);
}

/// YOLOv5 does not train the class scores of empty rows, so they are not near 0 as YOLOv8's are.
bool has_objectness(const FloatOutputs& outputs, const DetectorLayout& yolov5) {
  const Table objects(outputs, *yolov5.objectness);
  const Table scores(outputs, yolov5.scores);
  const auto best = [&](std::size_t row) {
    return scores.at(row, scores.best(row, 0, yolov5.scores.count));
  };
  const double threshold = yolov5.traits().threshold;
  return !most_rows(yolov5, [&](std::size_t row) { return best(row) < 0.005; }) ||
         !every_row(yolov5, [&](std::size_t row) {
           return std::min(objects.at(row), best(row)) < threshold;
         });
}

/// Leaves out those that are not plausible, unless that is all of them.
void prefer(std::vector<DetectorLayout>& layouts,
            const std::function<bool(const DetectorLayout&)>& is_plausible) {
  if (layouts.size() < 2) return;
  std::vector<DetectorLayout> kept;
  std::ranges::copy_if(layouts, std::back_inserter(kept), is_plausible);
  if (!kept.empty()) layouts = std::move(kept);
}

void keep_plausible(std::vector<DetectorLayout>& layouts, const FloatOutputs& outputs,
                    const Recipe& recipe) {
  prefer(layouts, [&](const DetectorLayout& layout) { return !is_unusual(layout, recipe); });
  // In real centre-size boxes, some centre exceeds its size; if none does, they are corners.
  prefer(layouts, [&](const DetectorLayout& layout) {
    if (has_corners(layout)) return true;
    const BoxSurvey survey(outputs, layout);
    return survey.distinct < 8 || survey.inverted > 0;
  });
  // No raw head has fewer than 100 anchors.
  prefer(layouts,
         [&](const DetectorLayout& layout) { return layout.classes || layout.rows >= 100; });
  const auto yolov5 = std::ranges::find(layouts, Head::yolov5, &DetectorLayout::head);
  if (layouts.size() > 1 && yolov5 != layouts.end()) {
    const bool is_yolov5 = has_objectness(outputs, *yolov5);
    prefer(layouts, [&](const DetectorLayout& layout) {
      return layout.classes || layout.objectness.has_value() == is_yolov5;
    });
  }
  prefer(layouts, [&](const DetectorLayout& layout) { return is_mostly_empty(outputs, layout); });
  // A list of labels seldom names DETR's last column.
  prefer(layouts, [&](const DetectorLayout& layout) {
    return layout.head != Head::detr || recipe.labels.size() != layout.scores.count;
  });
}

bool find_the_same(const DetectorLayout& a, const DetectorLayout& b, const FloatOutputs& outputs,
                   std::optional<double> threshold) {
  constexpr int side = 1000;
  return std::ranges::equal(
      find_boxes(outputs, a, side, side, {threshold}),
      find_boxes(outputs, b, side, side, {threshold}), [](const ScoredBox& x, const ScoredBox& y) {
        return std::tie(x.index, x.score, x.box.x0, x.box.y0, x.box.x1, x.box.y1) ==
               std::tie(y.index, y.score, y.box.x0, y.box.y0, y.box.x1, y.box.y1);
      });
}

}  // namespace

std::vector<DetectorLayout> layouts_by_value(std::vector<DetectorLayout> layouts,
                                             const FloatOutputs& outputs, const Recipe& recipe,
                                             const std::map<std::string, OutputRange>& ranges) {
  std::vector<DetectorLayout> fitting;
  std::map<Head, std::string> mismatches;
  for (DetectorLayout& layout : layouts) {
    layout.kind = kind_in(outputs, layout, recipe, ranges.at(layout.scores.output));
    std::string mismatch = mismatch_of_scores(outputs, layout);
    if (mismatch.empty() && layouts.size() > 1)
      mismatch = misfit_when_decoded(outputs, layout, recipe);
    if (mismatch.empty()) mismatch = mismatch_of_boxes(outputs, layout);
    if (mismatch.empty()) {
      fitting.push_back(layout);
      continue;
    }
    mismatches.emplace(layout.head,
                       fmt::format("as the head {}, but hold {}", word_for(layout.head), mismatch));
  }
  if (fitting.empty()) {
    refuse(
        "its outputs are shaped {}; give the right --head, or export the model with its decoding "
        "step",
        fmt::join(std::views::values(mismatches), "; or "));
  }
  keep_plausible(fitting, outputs, recipe);
  return fitting;
}

DetectorLayout only_layout(const std::vector<DetectorLayout>& layouts, const FloatOutputs& outputs,
                           std::optional<double> threshold) {
  for (const DetectorLayout& other : std::span(layouts).subspan(1)) {
    if (find_the_same(layouts.front(), other, outputs, threshold)) continue;
    refuse(
        "its outputs can be read in {} ways, which find different objects; state the right one "
        "with "
        "{}, or with \"head\" and \"boxes\" in the recipe",
        layouts.size(), flags_that_state(layouts));
  }
  return layouts.front();
}

std::string flags_that_state(const std::vector<DetectorLayout>& layouts) {
  const bool share_scores = std::ranges::all_of(layouts, [&](const DetectorLayout& layout) {
    return layout.scores.output == layouts.front().scores.output;
  });
  std::vector<std::string> flags;
  for (const DetectorLayout& layout : layouts) {
    flags.push_back("--head " + head_text(layout.head, {layout.form, layout.units}));
    if (!share_scores) flags.back() += " --answer " + layout.scores.output;
  }
  return fmt::to_string(fmt::join(flags, " or "));
}

}  // namespace ferry
