#include "tasks/detector_layout.h"

#include <algorithm>
#include <functional>
#include <map>

#include "image/recipe.h"
#include "model_file/input_check.h"
#include "tasks/floats.h"
#include "tasks/task.h"

namespace ferry {
namespace {

using Head = Recipe::Head;
using Form = Recipe::Boxes::Form;
using Outputs = std::vector<const TensorInfo*>;

/// A post-processed output has a few hundred rows; raw YOLOv5 has 1,008 even at 128x128.
constexpr std::size_t most_finished_rows = 1000;

/// The output's last `rank` sizes, if any before those are 1.
std::optional<Shape> sizes_of(const TensorInfo& output, std::size_t rank) {
  const Shape& shape = *output.shape;
  if (shape.size() < rank || shape.size() > rank + 2) return std::nullopt;
  const auto first = shape.end() - static_cast<std::ptrdiff_t>(rank);
  const bool is_one_image = std::all_of(shape.begin(), first, [](auto size) { return size == 1; });
  return is_one_image ? std::optional(Shape(first, shape.end())) : std::nullopt;
}

bool is_table(const TensorInfo& output) {
  return ir::is_float(output.type) && sizes_of(output, 2) && output.shape->back() > 0;
}

std::size_t rows_in(const TensorInfo& table) { return sizes_of(table, 2)->front(); }

Columns all_columns(const TensorInfo& table) {
  const auto count = static_cast<std::size_t>(table.shape->back());
  return {table.name, 0, count, count};
}

/// The number of planes in [1,N,h,w] or [N,1,h,w], or -1.
std::int64_t plane_count(const TensorInfo& output) {
  const Shape& shape = *output.shape;
  const bool fits = shape.size() == 4 && (shape[0] == 1 || shape[1] == 1);
  return fits && shape[2] > 0 && shape[3] > 0 ? shape[0] * shape[1] : -1;
}

class Matcher {
 public:
  Matcher(const OutputShapes& outputs, const Recipe& recipe, std::size_t labels)
      : outputs_(outputs), recipe_(recipe), labels_(labels) {
    if (const auto count = definition_of(recipe.task).count_extras) extras_ = count(recipe);
  }

  std::vector<DetectorLayout> match() && {
    const auto has_width = [](std::int64_t width) {
      return [=](const TensorInfo& each) { return is_table(each) && each.shape->back() == width; };
    };
    const Outputs boxes = choices(recipe_.outputs.boxes, {"box"}, has_width(4));
    for (const TensorInfo* each : boxes) match_lists(*each);
    for (const TensorInfo* each : choices(recipe_.outputs.answer, {"det"}, has_width(5))) {
      match_dets(*each);
    }
    if (!found_.empty()) return std::move(found_);
    for (const TensorInfo* each : boxes) match_scores_beside(*each);
    if (!found_.empty()) return std::move(found_);
    for (const TensorInfo* each : choices(recipe_.outputs.answer, {"output0"}, is_table)) {
      match_table(*each);
    }
    return std::move(found_);
  }

 private:
  /// The stated one; or else those that fit and have one of the words in their names; or else all
  /// that fit.
  Outputs choices(const std::string& stated, std::initializer_list<std::string_view> words,
                  const std::function<bool(const TensorInfo&)>& fits) const {
    Outputs fitting, named;
    for (const TensorInfo& output : outputs_) {
      if ((!stated.empty() && output.name != stated) || !fits(output)) continue;
      fitting.push_back(&output);
      if (std::ranges::any_of(words, [&](auto word) { return is_named(output, word); })) {
        named.push_back(&output);
      }
    }
    Outputs& chosen = named.empty() ? fitting : named;
    constexpr std::size_t most_choices = 8;
    chosen.resize(std::min(chosen.size(), most_choices));
    return chosen;
  }

  bool is_stated(Head head) const { return recipe_.head == head; }
  bool suits_labels(std::size_t classes) const {
    return classes > 0 && (labels_ == 0 || labels_ == classes);
  }

  std::string masks_for(std::size_t rows) const {
    const Outputs masks = choices(recipe_.outputs.masks, {"mask"}, [&](const TensorInfo& each) {
      return std::cmp_equal(plane_count(each), rows);
    });
    return masks.empty() ? "" : masks.front()->name;
  }

  /// Adds the layout once for each box format that it may have.
  void add(Head head, DetectorLayout layout) {
    if (recipe_.head != Head::automatic && !is_stated(head)) return;
    if (extras_ > 0 && (!layout.extras || (head != Head::yolov8 && head != Head::rows))) return;
    layout.head = head;
    layout.is_oriented = recipe_.task == Recipe::Task::obb;
    layout.units = recipe_.boxes.units;
    std::vector forms = {layout.is_oriented ? Form::cxcywh : layout.traits().form};
    // TensorFlow puts y first.
    const bool takes_channels_last = recipe_.layout == Recipe::Layout::nhwc;
    if (head == Head::lists || head == Head::dense || (head == Head::ssd && takes_channels_last)) {
      forms.push_back(Form::yxyx);
    }
    if (head == Head::dense) forms.push_back(Form::cxcywh);
    if (recipe_.boxes.form != Form::automatic) forms = {recipe_.boxes.form};
    for (const Form form : forms) found_.emplace_back(layout).form = form;
  }

  Outputs class_lists(std::size_t rows) const {
    return choices(recipe_.outputs.classes, {"label", "class"}, [&](const TensorInfo& each) {
      return sizes_of(each, 1) == Shape{static_cast<std::int64_t>(rows)} &&
             !is_named(each, "score") && !is_named(each, "num");
    });
  }

  void match_lists(const TensorInfo& boxes) {
    const std::size_t rows = rows_in(boxes);
    for (const TensorInfo* classes : class_lists(rows)) {
      const auto is_scores = [&](const TensorInfo& each) {
        return sizes_of(each, 1) == sizes_of(*classes, 1) && ir::is_float(each.type) &&
               &each != classes;
      };
      for (const TensorInfo* scores : choices(recipe_.outputs.answer, {"score"}, is_scores)) {
        add(Head::lists, {.rows = rows,
                          .boxes = all_columns(boxes),
                          .scores = {scores->name},
                          .classes = Columns{classes->name},
                          .masks = masks_for(rows)});
      }
    }
  }

  /// Its masks may each cover only their box, so they are used only if they are named.
  void match_dets(const TensorInfo& dets) {
    const std::size_t rows = rows_in(dets);
    for (const TensorInfo* classes : class_lists(rows)) {
      add(Head::dets, {.rows = rows,
                       .boxes = all_columns(dets).part(0, 4),
                       .scores = all_columns(dets).part(4),
                       .classes = Columns{classes->name},
                       .masks = recipe_.outputs.masks.empty() ? "" : masks_for(rows)});
    }
  }

  void match_scores_beside(const TensorInfo& boxes) {
    const std::size_t rows = rows_in(boxes);
    const auto is_scores = [&](const TensorInfo& each) {
      return &each != &boxes && is_table(each) && rows_in(each) == rows;
    };
    for (const TensorInfo* scores :
         choices(recipe_.outputs.answer, {"logit", "score", "conf"}, is_scores)) {
      DetectorLayout layout{.rows = rows,
                            .boxes = all_columns(boxes),
                            .scores = all_columns(*scores),
                            .masks = masks_for(rows)};
      const std::size_t columns = layout.scores.count;
      if (suits_labels(columns)) {
        add(Head::detr_sigmoid, layout);
        add(Head::dense, layout);
      }
      // A list of labels may name the background too.
      if (columns < 2 || !(suits_labels(columns) || suits_labels(columns - 1))) continue;
      add(Head::detr, layout);
      layout.counts_background = suits_labels(columns);
      add(Head::ssd, layout);
    }
  }

  void match_table(const TensorInfo& output) {
    DetectorLayout layout{.rows = rows_in(output)};
    Columns table = all_columns(output);
    // Some exports add their feature maps, so prototypes count only as the one other output.
    const Outputs planes = choices(recipe_.outputs.masks, {}, [&](const TensorInfo& each) {
      return &each != &output && ir::is_float(each.type) && plane_count(each) > 0 &&
             (outputs_.size() == 2 || !recipe_.outputs.masks.empty());
    });
    const std::size_t extra =
        extras_ > 0 || planes.empty() ? extras_ : plane_count(*planes.front());
    const auto add_with_masks = [&](Head head, DetectorLayout made) {
      if (extra > extras_) made.masks = planes.front()->name;
      if (extra > 0)
        (extras_ > 0 ? made.extras : made.weights) = table.part(table.total - extra, extra);
      add(head, std::move(made));
    };
    const auto add_finished = [&](Head head, std::size_t box, std::size_t score,
                                  std::size_t index) {
      DetectorLayout made = layout;
      made.boxes = table.part(box, 4);
      made.scores = table.part(score);
      made.classes = table.part(index);
      if (table.total == 7 + extra)
        (box == 0 ? made.objectness : made.image) = table.part(box == 0 ? 4 : 0);
      add_with_masks(head, std::move(made));
    };
    const auto add_classes = [&](Head head, std::size_t first) {
      if (table.total <= first + extra || !suits_labels(table.total - first - extra)) return;
      DetectorLayout made = layout;
      made.boxes = table.part(0, 4);
      made.scores = table.part(first, table.total - first - extra);
      if (head == Head::yolov5) made.objectness = table.part(4);
      add_with_masks(head, std::move(made));
    };

    const std::size_t wide = table.total, tall = layout.rows;
    const bool may_be_finished = wide == 6 + extra || wide == 7 + extra;
    if (wide == 6 + extra) {
      add_finished(Head::rows, 0, 4, 5);
      for (const Head head : {Head::rtdetr, Head::paddle}) {
        if (tall > most_finished_rows && !is_stated(head)) continue;
        head == Head::paddle ? add_finished(head, 2, 1, 0) : add_finished(head, 0, 4, 5);
      }
    } else if (wide == 7 + extra) {
      add_finished(Head::yolov7, 1, 6, 5);
      add_finished(Head::yolo_nas, 1, 5, 6);
      add_finished(Head::detection_output, 3, 2, 1);
      if (tall <= most_finished_rows || is_stated(Head::yolox)) add_finished(Head::yolox, 0, 5, 6);
    }
    if (output.shape->size() != 3) return;
    const bool is_upright = labels_ != 0
                                ? wide == 4 + labels_ + extra || wide == 5 + labels_ + extra
                                : tall >= wide || may_be_finished;
    const bool is_grid = wide != 6 + extra || tall > most_finished_rows;
    if ((is_upright && is_grid) || is_stated(Head::yolov5)) add_classes(Head::yolov5, 5);
    if (is_upright && (is_grid || is_stated(Head::yolov8))) add_classes(Head::yolov8, 4);
    if ((is_upright && tall <= most_finished_rows) || is_stated(Head::rtdetr)) {
      add_classes(Head::rtdetr, 4);
    }
    if (is_upright && (labels_ == 0 || tall != 4 + labels_ + extra)) return;
    layout.rows = wide;
    table = {output.name, 0, tall, tall, /*is_transposed=*/true};
    add_classes(Head::yolov8, 4);
  }

  const OutputShapes& outputs_;
  const Recipe& recipe_;
  std::size_t labels_;
  std::size_t extras_ = 0;
  std::vector<DetectorLayout> found_;
};

/// Refuses raw per-scale outputs: one alone would give only some objects, with undecoded boxes.
void refuse_several_scales(const OutputShapes& outputs, const DetectorLayout& layout,
                           const Recipe& recipe) {
  if (!recipe.outputs.answer.empty() || layout.classes) return;
  const TensorInfo& boxes = *std::ranges::find(outputs, layout.boxes.output, &TensorInfo::name);
  for (const TensorInfo& other : outputs) {
    if (!is_table(other) || other.shape->size() != boxes.shape->size() ||
        other.shape == boxes.shape)
      continue;
    const bool is_alike = layout.boxes.is_transposed ? rows_in(other) == rows_in(boxes)
                                                     : other.shape->back() == boxes.shape->back();
    if (!is_alike) continue;
    refuse(
        "gives {}, as a detector does that leaves the grid of each scale to the caller; export it "
        "with its decoding step, or name the outputs that are finished in the recipe's \"outputs\"",
        describe(OutputShapes{boxes, other}));
  }
}

}  // namespace

const HeadTraits& DetectorLayout::traits() const {
  using enum HeadTraits::Background;
  constexpr HeadTraits finished = {Form::xyxy, 0.25, 0, /*is_sorted=*/true};
  static const std::map<Head, HeadTraits> heads = {
      {Head::detr, {.form = Form::cxcywh, .threshold = 0.5, .is_detr = true, .background = last}},
      {Head::detr_sigmoid,
       {.form = Form::cxcywh, .threshold = 0.5, .is_sorted = true, .is_detr = true}},
      {Head::rtdetr, {.form = Form::cxcywh, .threshold = 0.25, .is_sorted = true, .is_detr = true}},
      {Head::yolov5, {.form = Form::cxcywh, .threshold = 0.25, .iou = 0.45}},
      {Head::yolov8, {.form = Form::cxcywh, .threshold = 0.25, .iou = 0.7}},
      {Head::ssd, {.form = Form::xyxy, .threshold = 0.5, .iou = 0.45, .background = first}},
      {Head::dense, {.form = Form::xyxy, .threshold = 0.25, .iou = 0.5}},
      {Head::lists, {.form = Form::xyxy, .threshold = 0.5, .is_sorted = true}},
      {Head::rows, finished},
      {Head::yolov7, finished},
      {Head::detection_output, finished},
      {Head::dets, finished},
      {Head::yolox, finished},
      {Head::yolo_nas, finished},
      {Head::paddle, finished},
  };
  return heads.at(head);
}

std::vector<DetectorLayout> layouts_by_shape(OutputShapes outputs, const Recipe& recipe) {
  // For TensorRT's NMS, boxes that all classes share are [1,N,1,4].
  for (TensorInfo& output : outputs) {
    const Shape& shape = *output.shape;
    if (shape.size() == 4 && shape == Shape{1, shape[1], 1, 4})
      output.shape = Shape{1, shape[1], 4};
  }
  std::vector<DetectorLayout> layouts = Matcher(outputs, recipe, recipe.labels.size()).match();
  for (const DetectorLayout& layout : layouts) refuse_several_scales(outputs, layout, recipe);
  if (!layouts.empty()) return layouts;
  if (layouts = Matcher(outputs, recipe, 0).match(); !layouts.empty()) {
    const auto has_background = [](const DetectorLayout& layout) {
      return layout.traits().background != HeadTraits::Background::none;
    };
    const DetectorLayout& usual = *std::ranges::max_element(layouts, {}, has_background);
    refuse(
        "gives {}, which as the head {} has {} classes, but there are {} labels; give one label "
        "for each class, or the right --head",
        describe(outputs), word_for(usual.head), usual.scores.count - has_background(usual),
        recipe.labels.size());
  }
  if (recipe.head != Head::automatic) {
    refuse("gives {}, which does not fit the recipe's head, {}; correct it, or leave it out",
           describe(outputs), word_for(recipe.head));
  }
  refuse(
      "gives {}, which fits no detector layout that ferry knows: scores [1,N,classes] with boxes "
      "[1,N,4], YOLO's [1,N,5+classes] or [1,4+classes,N], finished rows of six or seven, dets "
      "[1,N,5] with labels [1,N], or boxes [N,4] with scores [N] and labels [N]",
      describe(outputs));
}

}  // namespace ferry
