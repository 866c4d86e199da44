#include "runtime/tasks/layout.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "base/error.h"
#include "base/tensor.h"
#include "image/recipe.h"
#include "runtime/input_check.h"
#include "runtime/tasks/floats.h"

namespace ferry {
namespace {

using Head = Recipe::Head;
using Match = std::optional<DetectorLayout>;

/// Finished rows are a few hundred, where YOLOv5 has 1,008 for a picture of only 128 by 128.
constexpr std::size_t most_finished_rows = 1000;

bool is_named(const TensorInfo& output, std::string_view word) {
  return output.name.find(word) != std::string::npos;
}

/// The output's shape if it has this rank, after a batch axis of 1 that it may have.
std::optional<Shape> sizes_of(const TensorInfo& output, std::size_t rank) {
  const Shape& shape = *output.shape;
  if (shape.size() == rank) return shape;
  if (shape.size() == rank + 1 && shape[0] == 1) return Shape(shape.begin() + 1, shape.end());
  return std::nullopt;
}

/// The first output that fits and has `word` in its name, or else the first that fits.
const TensorInfo* pick(const OutputShapes& outputs, std::string_view word,
                       const std::function<bool(const TensorInfo&)>& fits) {
  const TensorInfo* first = nullptr;
  for (const TensorInfo& output : outputs) {
    if (!fits(output)) continue;
    if (is_named(output, word)) return &output;
    if (first == nullptr) first = &output;
  }
  return first;
}

bool is_table(const TensorInfo& output) { return holds_floats(output.type) && sizes_of(output, 2); }

bool is_boxes(const TensorInfo& output) { return is_table(output) && output.shape->back() == 4; }

/// The number of planes in [1,N,h,w] or [N,1,h,w], or -1.
std::int64_t plane_count(const TensorInfo& output) {
  const Shape& shape = *output.shape;
  const bool fits = shape.size() == 4 && (shape[0] == 1 || shape[1] == 1);
  return fits && shape[2] > 0 && shape[3] > 0 ? shape[0] * shape[1] : -1;
}

std::string masks_of(const OutputShapes& outputs, std::int64_t rows) {
  const auto* masks = pick(outputs, "mask", [&](auto& each) { return plane_count(each) == rows; });
  return masks != nullptr ? masks->name : "";
}

[[noreturn]] void refuse_labels(const TensorInfo& output, std::size_t classes, std::size_t labels) {
  refuse(
      "output \"{}\" is {}, which has {} classes, but there are {} labels; give one label for "
      "each class, in class order",
      output.name, describe(output), classes, labels);
}

Match match_lists(const OutputShapes& outputs) {
  const TensorInfo* boxes = pick(outputs, "box", is_boxes);
  if (boxes == nullptr) return std::nullopt;
  const std::int64_t rows = sizes_of(*boxes, 2)->front();
  const auto is_list = [&](const TensorInfo& each) { return sizes_of(each, 1) == Shape{rows}; };
  const TensorInfo* classes = pick(outputs, "label", [&](const TensorInfo& each) {
    return is_list(each) && !is_named(each, "score") && !is_named(each, "num") &&
           (!holds_floats(each.type) || is_named(each, "label") || is_named(each, "class"));
  });
  const TensorInfo* scores = pick(outputs, "score", [&](const TensorInfo& each) {
    return is_list(each) && holds_floats(each.type) && &each != classes;
  });
  if (classes == nullptr || scores == nullptr) return std::nullopt;
  return DetectorLayout{.head = Head::lists,
                        .boxes = boxes->name,
                        .scores = scores->name,
                        .classes = classes->name,
                        .masks = masks_of(outputs, rows),
                        .rows = static_cast<std::size_t>(rows),
                        .columns = 1};
}

Match match_detr(const OutputShapes& outputs, Head head, std::size_t labels) {
  // With four classes, the logits are shaped as boxes are.
  const TensorInfo* boxes = pick(outputs, "box", [](const TensorInfo& each) {
    return is_boxes(each) && !is_named(each, "logit");
  });
  if (boxes == nullptr) return std::nullopt;
  const std::int64_t rows = sizes_of(*boxes, 2)->front();
  const TensorInfo* logits = pick(outputs, "logit", [&](const TensorInfo& each) {
    return &each != boxes && is_table(each) && sizes_of(each, 2)->front() == rows &&
           each.shape->back() > 0;
  });
  if (logits == nullptr) return std::nullopt;
  const auto columns = static_cast<std::size_t>(logits->shape->back());
  if (head == Head::automatic) {
    head = labels == columns || columns == 1 ? Head::detr_sigmoid : Head::detr;
  }
  const std::size_t classes = head == Head::detr ? columns - 1 : columns;
  if (classes == 0) return std::nullopt;
  // A list of labels may name "no object" too.
  if (labels != 0 && labels != classes && labels != columns)
    refuse_labels(*logits, classes, labels);
  return DetectorLayout{.head = head,
                        .boxes = boxes->name,
                        .scores = logits->name,
                        .masks = masks_of(outputs, rows),
                        .rows = static_cast<std::size_t>(rows),
                        .columns = columns};
}

Match match_yolo(const OutputShapes& outputs, Head head, std::size_t labels) {
  const TensorInfo* table = pick(outputs, "output0", [](const TensorInfo& each) {
    return is_table(each) && each.shape->size() == 3;
  });
  if (table == nullptr) return std::nullopt;
  DetectorLayout layout{.head = head, .boxes = table->name};
  const auto tall = static_cast<std::size_t>((*table->shape)[1]);
  const auto wide = static_cast<std::size_t>((*table->shape)[2]);
  // Some exports add their feature maps, so prototypes count only as the one other output.
  const TensorInfo& other = table == &outputs.front() ? outputs.back() : outputs.front();
  if (outputs.size() == 2 && holds_floats(other.type) && plane_count(other) > 0) {
    layout.masks = other.name;
    layout.coefficients = plane_count(other);
  }

  const std::size_t extra = layout.coefficients;
  const bool is_six_wide = wide == 6 + extra;
  const bool fits_upright =
      labels != 0 && (wide == 4 + labels + extra || wide == 5 + labels + extra);
  layout.is_transposed = (labels != 0 && tall == 4 + labels + extra && !is_six_wide) ||
                         (tall < wide && !fits_upright && !is_six_wide);
  if (head == Head::automatic) {
    const bool is_finished = is_six_wide && (tall <= most_finished_rows || labels > 1);
    layout.head = layout.is_transposed ? Head::yolov8 : is_finished ? Head::rows : Head::yolov5;
  }
  if (layout.head != Head::yolov8) layout.is_transposed = false;
  layout.rows = layout.is_transposed ? wide : tall;
  layout.columns = layout.is_transposed ? tall : wide;
  if (layout.head == Head::rows) return is_six_wide ? Match(layout) : std::nullopt;
  if (layout.head == Head::rtdetr && is_six_wide) return layout;

  const std::size_t others = (layout.head == Head::yolov5 ? 5 : 4) + extra;
  if (layout.columns <= others) return std::nullopt;
  if (labels != 0 && labels != layout.columns - others) {
    refuse(
        "output \"{}\" is {}, which as the head {} has {} classes, but there are {} labels; give "
        "one label for each class, or the right \"head\" in the recipe",
        table->name, describe(*table), word_for(layout.head), layout.columns - others, labels);
  }
  return layout;
}

std::optional<SemanticLayout> match_semantic(const TensorInfo& output, const Recipe& recipe) {
  Shape shape = *output.shape;
  const bool is_float = holds_floats(output.type);
  if (shape.size() == 2 && !is_float) shape.insert(shape.begin(), 1);
  if (shape.size() == 3) shape.insert(shape.begin(), 1);
  if (shape.size() != 4 || shape[0] != 1 || std::ranges::min(shape) < 1) return std::nullopt;
  const auto labels = std::ssize(recipe.labels);
  const bool is_last = (shape[1] == labels) != (shape[3] == labels)
                           ? shape[3] == labels
                           : recipe.layout == Recipe::Layout::nhwc && output.shape->size() == 4;
  SemanticLayout layout{output.name, static_cast<std::size_t>(shape[is_last ? 3 : 1]),
                        static_cast<int>(shape[is_last ? 2 : 3]),
                        static_cast<int>(shape[is_last ? 1 : 2]), is_last};
  if (is_float) return layout;
  if (layout.channels != 1) return std::nullopt;
  return SemanticLayout{output.name, 0, layout.width, layout.height};
}

}  // namespace

std::optional<OutputShapes> declared_shapes(const std::vector<TensorInfo>& outputs) {
  OutputShapes shapes = outputs;
  for (TensorInfo& output : shapes) {
    if (!output.shape) return std::nullopt;
    // A fixed batch of several is split too, but cannot be told from a count of rows.
    if (!output.shape->empty() && output.shape->front() > 1) return std::nullopt;
    if (!output.shape->empty()) output.shape->front() = 1;
    if (std::ranges::count(*output.shape, -1) > 0) return std::nullopt;
  }
  return shapes;
}

OutputShapes actual_shapes(const std::vector<TensorInfo>& declared, const Tensors& outputs) {
  OutputShapes shapes;
  for (const TensorInfo& info : declared) {
    const auto found = outputs.find(info.name);
    if (found == outputs.end()) fail("it has no output \"{}\"", info.name);
    const Shape& shape = found->second.shape();
    shapes.push_back(
        {info.name, found->second.type(), shape, std::vector<std::string>(shape.size())});
  }
  return shapes;
}

bool DetectorLayout::is_sorted() const {
  return head == Head::rows || head == Head::lists || head == Head::rtdetr ||
         head == Head::detr_sigmoid;
}

double DetectorLayout::usual_threshold() const {
  return head == Head::detr || head == Head::detr_sigmoid || head == Head::lists ? 0.5 : 0.25;
}

double DetectorLayout::usual_iou() const { return head == Head::yolov5 ? 0.45 : 0.7; }

DetectorLayout find_detector_layout(const OutputShapes& outputs, const Recipe& recipe) {
  const Head head = recipe.head;
  const std::size_t labels = recipe.labels.size();
  const bool is_free = head == Head::automatic;
  const bool is_detr = head == Head::detr || head == Head::detr_sigmoid;
  Match match;
  if (is_free || head == Head::lists) match = match_lists(outputs);
  if (!match && (is_free || is_detr)) match = match_detr(outputs, head, labels);
  if (!match && !is_detr && head != Head::lists) match = match_yolo(outputs, head, labels);
  if (match) return *match;
  if (!is_free) {
    refuse("gives {}, which does not fit the recipe's head, {}; correct it, or leave it out",
           describe(outputs), word_for(head));
  }
  refuse(
      "gives {}, which fits no detector layout that ferry knows: DETR's [1,N,classes+1] with "
      "[1,N,4], YOLOv5's [1,N,5+classes], YOLOv8's [1,4+classes,N], finished rows [1,N,6], or "
      "boxes [N,4] with scores [N] and labels [N]",
      describe(outputs));
}

SemanticLayout find_semantic_layout(const OutputShapes& outputs, const Recipe& recipe) {
  // They are shaped as scores are, but a plane stands for an object and not for a class.
  if (std::ranges::any_of(outputs, [](auto& each) { return is_named(each, "masks_queries"); })) {
    refuse("gives {}, which are mask queries as MaskFormer's; ferry does not decode those",
           describe(outputs));
  }
  const std::size_t labels = recipe.labels.size();
  const auto suits_labels = [&](const SemanticLayout& layout) {
    return labels == 0 || layout.channels == 0 || labels == layout.channels ||
           (layout.channels == 1 && labels == 2);
  };
  const TensorInfo* best = nullptr;
  int best_promise = 0;
  for (const TensorInfo& output : outputs) {
    const auto layout = match_semantic(output, recipe);
    const int promise = layout ? 1 + 2 * suits_labels(*layout) + !is_named(output, "aux") : 0;
    if (promise <= best_promise) continue;
    best = &output;
    best_promise = promise;
  }
  if (best == nullptr) {
    refuse(
        "gives {}, which fits no segmentation layout that ferry knows: scores as floats "
        "[1,classes,height,width], classes as integers [1,height,width], or a detector's masks",
        describe(outputs));
  }
  const SemanticLayout layout = *match_semantic(*best, recipe);
  if (!suits_labels(layout)) refuse_labels(*best, layout.channels, labels);
  if (layout.channels > std::numeric_limits<std::int16_t>::max()) {
    refuse("output \"{}\" is {}, past the limit of 32767 classes", best->name, describe(*best));
  }
  return layout;
}

}  // namespace ferry
