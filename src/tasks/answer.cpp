#include "tasks/answer.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "model_file/input_check.h"
#include "tasks/answer_output.h"
#include "tasks/boxes.h"
#include "tasks/floats.h"
#include "tasks/layout_choice.h"
#include "tasks/masks.h"
#include "tasks/ultralytics.h"

namespace ferry {
namespace {

using Task = Recipe::Task;

void check(const DetectOptions& options) {
  const auto check_share = [](std::string_view name, std::optional<double> value) {
    if (value && !(*value >= 0 && *value <= 1)) refuse("{} is {}, expected 0 to 1", name, *value);
  };
  check_share("threshold", options.threshold);
  check_share("iou", options.iou);
  if (options.top < 1) refuse("top is {}, expected 1 or more", options.top);
}

Box in_picture(const Box& box, const Geometry& geometry, bool clips) {
  const auto place = [&](float value, const Axis& axis) {
    const double found = axis.to_picture(value);
    return static_cast<float>(clips ? std::clamp(found, 0.0, 1.0 * axis.picture) : found);
  };
  return {place(box.x0, geometry.x), place(box.y0, geometry.y), place(box.x1, geometry.x),
          place(box.y1, geometry.y)};
}

/// Makes the mask of one row of a detector's outputs.
class MaskMaker {
 public:
  MaskMaker(const FloatOutputs& outputs, const DetectorLayout& layout)
      : layout_(layout), planes_(outputs[layout.masks]) {
    if (layout.weights) weights_.emplace(outputs, *layout.weights);
  }

  Mask make(std::size_t row, const Box& box, const Geometry& geometry) const {
    if (!weights_) {
      const Box whole{0, 0, 1.0F * geometry.x.picture, 1.0F * geometry.y.picture};
      return mask_from(plane(row), layout_.traits().is_detr ? 0 : 0.5F, whole, geometry);
    }
    // YOLO's mask is a weighted sum of the prototypes, and means nothing outside its box.
    Plane sum = plane(0);
    std::vector<float> values(sum.values.size());
    for (std::size_t i = 0; i < layout_.weights->count; ++i) {
      const float weight = weights_->at(row, i);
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
  std::optional<Table> weights_;
};

}  // namespace

OutputReader::OutputReader(const ModelHeader& header, Recipe recipe)
    : header_{.name = header.name, .outputs = header.outputs, .ranges = header.ranges},
      recipe_(std::move(recipe)) {
  if (recipe_.task == Task::raw) {
    refuse(
        "{}: its recipe's task is raw, so only its outputs can be given; if they mean more, say "
        "so with --task, or the task option",
        header_.name);
  }
  if (recipe_.task != Task::detect && recipe_.task != Task::segment) {
    rows_.emplace(header, recipe_);
    return;
  }
  about(header_.name, [&] {
    refuse_other_ultralytics_task(header);
    check_output_names(header_.outputs, recipe_);
    const std::optional<OutputShapes> shapes = declared_shapes(header_.outputs);
    if (shapes && layouts_for(*shapes).empty()) semantic_layout(*shapes);
  });
}

Answer OutputReader::read(const Tensors& outputs, const Geometry& geometry,
                          const AnswerOptions& options) const {
  Answer answer;
  DetectOptions wanted{options.threshold, options.iou};
  if (options.top != 0) wanted.top = options.top;
  if (rows_) answer = answer_for(rows_->only_row(outputs), options);
  if (recipe_.task == Task::detect) answer.found = detect(outputs, geometry, wanted);
  if (recipe_.task == Task::segment) answer.found = segment(outputs, geometry, wanted);
  answer.width = geometry.x.picture;
  answer.height = geometry.y.picture;
  return answer;
}

std::vector<Answer> OutputReader::read_rows(const Tensors& outputs,
                                            const AnswerOptions& options) const {
  std::vector<Answer> answers;
  for (const RowReader::Row& row : rows_->rows(outputs))
    answers.push_back(answer_for(row, options));
  return answers;
}

Answer OutputReader::answer_for(const RowReader::Row& row, const AnswerOptions& options) const {
  check({options.threshold, options.iou});
  if (recipe_.task == Task::regress) return {rows_->measurements(row)};
  if (recipe_.task == Task::embed) return {Embedding(row.begin(), row.end())};
  const bool is_multilabel = recipe_.task == Task::multilabel;
  const int usual_top = is_multilabel ? std::numeric_limits<int>::max() : 5;
  return {rows_->predictions(row, options.top != 0 ? options.top : usual_top,
                             options.threshold.value_or(is_multilabel ? 0.5 : 0))};
}

std::vector<Detection> OutputReader::detect(const Tensors& outputs, const Geometry& geometry,
                                            const DetectOptions& options) const {
  check(options);
  return about(header_.name, [&] {
    const FloatOutputs floats(outputs);
    const auto layout = layout_in(outputs, floats, options);
    if (!layout) refuse("gives the classes of pixels, and no objects; use segment");
    return objects(floats, *layout, geometry, options);
  });
}

Segmentation OutputReader::segment(const Tensors& outputs, const Geometry& geometry,
                                   const DetectOptions& options) const {
  check(options);
  return about(header_.name, [&] {
    const FloatOutputs floats(outputs);
    const auto layout = layout_in(outputs, floats, options);
    if (!layout) return pixels(outputs, geometry, options);
    if (layout->masks.empty()) refuse("gives boxes, and no masks; use detect");
    Segmentation result = classes_from(objects(floats, *layout, geometry, options), geometry);
    result.segments = segments_of(result);
    for (Segmentation::Segment& each : result.segments) each.label = label_of(each.index);
    return result;
  });
}

std::vector<DetectorLayout> OutputReader::detector_layouts(const Tensors& outputs) const {
  if (rows_) return {};
  std::vector<DetectorLayout> layouts = layouts_for(actual_shapes(header_.outputs, outputs));
  if (layouts.empty()) return {};
  return layouts_by_value(std::move(layouts), FloatOutputs(outputs), recipe_, header_.ranges);
}

std::optional<DetectorLayout> OutputReader::layout_in(const Tensors& outputs,
                                                      const FloatOutputs& floats,
                                                      const DetectOptions& options) const {
  std::vector<DetectorLayout> layouts = layouts_for(actual_shapes(header_.outputs, outputs));
  if (layouts.empty()) return std::nullopt;
  return only_layout(layouts_by_value(std::move(layouts), floats, recipe_, header_.ranges), floats,
                     options.threshold);
}

std::vector<DetectorLayout> OutputReader::layouts_for(const OutputShapes& shapes) const {
  if (recipe_.task == Task::detect || recipe_.head != Recipe::Head::automatic) {
    return layouts_by_shape(shapes, recipe_);
  }
  if (!recipe_.outputs.answer.empty()) return {};
  try {
    std::vector<DetectorLayout> layouts = layouts_by_shape(shapes, recipe_);
    std::erase_if(layouts, [](const DetectorLayout& layout) { return layout.masks.empty(); });
    return layouts;
  } catch (const Error&) {
    return {};  // Then it is held to the semantic layouts.
  }
}

std::vector<Detection> OutputReader::objects(const FloatOutputs& outputs,
                                             const DetectorLayout& layout, const Geometry& geometry,
                                             const DetectOptions& options) const {
  std::optional<MaskMaker> masks;
  if (!layout.masks.empty()) masks.emplace(outputs, layout);
  // transformers and Ultralytics leave a DETR's boxes where they pass the picture's edge.
  const bool clips = !layout.traits().is_detr;
  std::vector<Detection> found;
  for (const ScoredBox& each :
       find_boxes(outputs, layout, geometry.x.size, geometry.y.size, options)) {
    Detection object{each.index, label_of(each.index), each.score,
                     in_picture(each.box, geometry, clips)};
    if (masks) object.mask = masks->make(each.row, object.box, geometry);
    const bool is_void = layout.weights && std::ranges::count(object.mask->pixels, 1) == 0;
    if (!is_void) found.push_back(std::move(object));
  }
  return found;
}

SemanticLayout OutputReader::semantic_layout(const OutputShapes& shapes) const {
  // They are shaped as scores are, but a plane stands for an object and not for a class.
  if (std::ranges::any_of(shapes, [](auto& each) { return is_named(each, "masks_queries"); })) {
    refuse("gives {}, which are mask queries as MaskFormer's; ferry does not decode those",
           describe(shapes));
  }
  const std::string name = answer_output(header_, recipe_).name;
  return semantic_layout_of(*std::ranges::find(shapes, name, &TensorInfo::name), recipe_,
                            header_.ranges.at(name).is_index);
}

Segmentation OutputReader::pixels(const Tensors& outputs, const Geometry& geometry,
                                  const DetectOptions& options) const {
  const SemanticLayout layout = semantic_layout(actual_shapes(header_.outputs, outputs));
  Segmentation result = classes_from(outputs, layout, recipe_.scores,
                                     header_.ranges.at(layout.output), options.threshold, geometry);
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
