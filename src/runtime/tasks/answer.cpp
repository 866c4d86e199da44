#include "runtime/tasks/answer.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/tasks/boxes.h"
#include "runtime/tasks/floats.h"
#include "runtime/tasks/masks.h"
#include "runtime/tasks/ultralytics.h"

namespace ferry {
namespace {

using Head = Recipe::Head;
using Task = Recipe::Task;

void check(const DetectOptions& options) {
  const auto check_share = [](std::string_view name, std::optional<double> value) {
    if (value && !(*value >= 0 && *value <= 1)) refuse("{} is {}, expected 0 to 1", name, *value);
  };
  check_share("threshold", options.threshold);
  check_share("iou", options.iou);
  if (options.top < 1) refuse("top is {}, expected 1 or more", options.top);
}

bool is_detr(const DetectorLayout& layout) {
  return layout.head == Head::detr || layout.head == Head::detr_sigmoid;
}

Box in_picture(const Box& box, const Geometry& geometry, bool clips) {
  const auto place = [&](float value, const Axis& axis) {
    const double found = axis.to_picture(value);
    return static_cast<float>(clips ? std::clamp(found, 0.0, 1.0 * axis.source) : found);
  };
  return {place(box.x0, geometry.x), place(box.y0, geometry.y), place(box.x1, geometry.x),
          place(box.y1, geometry.y)};
}

/// Makes the mask of one row of a detector's outputs.
class MaskMaker {
 public:
  MaskMaker(const Tensors& outputs, const DetectorLayout& layout)
      : layout_(layout), planes_(floats_of(outputs, layout.masks)) {
    if (layout.coefficients > 0) {
      table_.emplace(floats_of(outputs, layout.boxes), layout.columns, layout.is_transposed);
    }
  }

  Mask make(std::size_t row, const Box& box, const Geometry& geometry) const {
    if (!table_) {
      const Box whole{0, 0, 1.0F * geometry.x.source, 1.0F * geometry.y.source};
      return mask_from(plane(row), is_detr(layout_) ? 0 : 0.5F, whole, geometry);
    }
    // YOLO's mask is a weighted sum of the prototypes, and means nothing outside its box.
    Plane sum = plane(0);
    std::vector<float> values(sum.values.size());
    for (std::size_t i = 0; i < layout_.coefficients; ++i) {
      const float weight = table_->at(row, layout_.columns - layout_.coefficients + i);
      const std::span<const float> prototype = plane(i).values;
      for (std::size_t j = 0; j < values.size(); ++j) values[j] += weight * prototype[j];
    }
    sum.values = values;
    return mask_from(sum, 0, box, geometry);
  }

 private:
  Plane plane(std::size_t index) const {
    const std::size_t height = planes_.shape()[2];
    const std::size_t width = planes_.shape()[3];
    return {planes_.values<float>().subspan(index * width * height, width * height),
            static_cast<int>(width), static_cast<int>(height)};
  }

  const DetectorLayout& layout_;
  Tensor planes_;
  std::optional<Rows> table_;
};

}  // namespace

OutputReader::OutputReader(const ModelHeader& header, Recipe recipe)
    : model_name_(header.name),
      outputs_(header.outputs),
      activations_(header.activations),
      recipe_(std::move(recipe)) {
  if (recipe_.task == Task::classify) {
    scores_.emplace(header, recipe_.labels);
    return;
  }
  about(model_name_, [&] {
    if (recipe_.task == Task::embed)
      refuse("its recipe's task is embed, which has only raw outputs");
    refuse_other_ultralytics_task(header);
    const std::optional<OutputShapes> shapes = declared_shapes(outputs_);
    if (shapes && !layout_of(*shapes)) find_semantic_layout(*shapes, recipe_);
  });
}

Answer OutputReader::read(const Tensors& outputs, const Geometry& geometry,
                          const AnswerOptions& options) const {
  Answer answer{.width = geometry.x.source, .height = geometry.y.source};
  DetectOptions wanted{options.threshold, options.iou};
  if (options.top != 0) wanted.top = options.top;
  if (recipe_.task == Task::detect) answer.found = detect(outputs, geometry, wanted);
  if (recipe_.task == Task::segment) answer.found = segment(outputs, geometry, wanted);
  if (recipe_.task != Task::classify) return answer;
  check(wanted);
  std::vector<Prediction> top = classify(outputs, options.top != 0 ? options.top : usual_classes);
  std::erase_if(top, [&](auto& each) { return each.probability < options.threshold.value_or(0); });
  answer.found = std::move(top);
  return answer;
}

std::vector<Prediction> OutputReader::classify(const Tensors& outputs, int top) const {
  return scores_->rank_one(outputs, top);
}

std::vector<Detection> OutputReader::detect(const Tensors& outputs, const Geometry& geometry,
                                            const DetectOptions& options) const {
  check(options);
  return about(model_name_, [&] {
    const auto layout = detector_layout(outputs);
    if (!layout) refuse("gives the classes of pixels, and no objects; use segment");
    return objects(outputs, *layout, geometry, options);
  });
}

Segmentation OutputReader::segment(const Tensors& outputs, const Geometry& geometry,
                                   const DetectOptions& options) const {
  check(options);
  return about(model_name_, [&] {
    const auto layout = detector_layout(outputs);
    if (!layout) return pixels(outputs, geometry, options);
    if (layout->masks.empty()) refuse("gives boxes, and no masks; use detect");
    Segmentation result = classes_from(objects(outputs, *layout, geometry, options), geometry);
    result.segments = segments_of(result);
    for (Segmentation::Segment& each : result.segments) each.label = label_of(each.index);
    return result;
  });
}

std::optional<DetectorLayout> OutputReader::detector_layout(const Tensors& outputs) const {
  return scores_ ? std::nullopt : layout_of(actual_shapes(outputs_, outputs));
}

std::optional<DetectorLayout> OutputReader::layout_of(const OutputShapes& shapes) const {
  if (recipe_.task == Task::detect || recipe_.head != Head::automatic) {
    return find_detector_layout(shapes, recipe_);
  }
  try {
    DetectorLayout layout = find_detector_layout(shapes, recipe_);
    return layout.masks.empty() ? std::nullopt : std::optional(std::move(layout));
  } catch (const Error&) {
    return std::nullopt;  // Then it is held to the semantic layouts.
  }
}

std::vector<Detection> OutputReader::objects(const Tensors& outputs, const DetectorLayout& layout,
                                             const Geometry& geometry,
                                             const DetectOptions& options) const {
  std::optional<MaskMaker> masks;
  if (!layout.masks.empty()) masks.emplace(outputs, layout);
  // transformers and Ultralytics leave a DETR's boxes where they pass the picture's edge.
  const bool clips = !is_detr(layout) && layout.head != Head::rtdetr;
  std::vector<Detection> found;
  for (const ScoredBox& each :
       find_boxes(outputs, layout, geometry.x.size, geometry.y.size, options)) {
    Detection object{each.index, label_of(each.index), each.score,
                     in_picture(each.box, geometry, clips)};
    if (masks) object.mask = masks->make(each.row, object.box, geometry);
    const bool is_void = layout.coefficients > 0 && std::ranges::count(object.mask->pixels, 1) == 0;
    if (!is_void) found.push_back(std::move(object));
  }
  return found;
}

Segmentation OutputReader::pixels(const Tensors& outputs, const Geometry& geometry,
                                  const DetectOptions& options) const {
  const SemanticLayout layout = find_semantic_layout(actual_shapes(outputs_, outputs), recipe_);
  const std::size_t place =
      std::ranges::find(outputs_, layout.output, &TensorInfo::name) - outputs_.begin();
  const Activation activation =
      place < activations_.size() ? activations_[place] : Activation::unknown;
  Segmentation result = classes_from(outputs, layout, activation, options.threshold, geometry);
  result.segments = segments_of(result);
  const bool names_foreground = layout.channels <= 1 && recipe_.labels.size() == 1;
  for (Segmentation::Segment& each : result.segments) {
    const bool is_background = names_foreground && each.index == 0;
    each.label = is_background ? "background" : label_of(each.index - names_foreground);
  }
  return result;
}

std::string OutputReader::label_of(int index) const {
  if (recipe_.labels.empty()) return std::to_string(index);
  if (index >= std::ssize(recipe_.labels)) {
    refuse("gives the class {}, but there are {} labels; give one for each class, counting from 0",
           index, recipe_.labels.size());
  }
  return recipe_.labels[index];
}

}  // namespace ferry
