// The task detect: objects, each with a class, a score, a box, and a mask if the model gives one.
#include <algorithm>

#include "base/error.h"
#include "image/draw/draw.h"
#include "image/recipe.h"
#include "tasks/answer.h"
#include "tasks/boxes.h"
#include "tasks/layout_choice.h"
#include "tasks/masks.h"
#include "tasks/show.h"

namespace ferry {
namespace {

using Detections = std::vector<Detection>;

Box in_image(const Box& box, const Geometry& geometry, bool clips) {
  const auto place = [&](float value, const Axis& axis) {
    const double found = axis.to_image(value);
    return static_cast<float>(clips ? std::clamp(found, 0.0, 1.0 * axis.image) : found);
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
      const Box whole{0, 0, 1.0F * geometry.x.image, 1.0F * geometry.y.image};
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

std::any decode(const OutputReader& reader, const Tensors& outputs, const Geometry& geometry,
                const DetectOptions& options) {
  std::vector<Finding> found = reader.detect(outputs, geometry, options);
  return Detections(std::move_iterator(found.begin()), std::move_iterator(found.end()));
}

Json mask_json(const Mask& mask, const Answer& answer) {
  Runs runs;
  for (std::int64_t x = 0; x < mask.width; ++x) {
    for (std::int64_t y = 0; y < mask.height; ++y) {
      if (mask.pixels[y * mask.width + x] != 0) runs.add((mask.x + x) * answer.height + mask.y + y);
    }
  }
  return runs.to_json(answer);
}

void add_json(Json& object, const Answer& answer) {
  Json& list = object["detections"] = Json::array();
  for (const auto& [index, label, score, box, mask] : answer.as<Detections>()) {
    list.emplace_back(object_json(index, label, score))["box"] = box_json(box);
    if (mask) list.back()["mask"] = mask_json(*mask, answer);
  }
}

void draw_answer(Image& image, const Answer& answer) { draw(image, answer.as<Detections>()); }

std::string to_text(const Answer& answer) {
  std::string text;
  for (const auto& [index, label, score, box, mask] : answer.as<Detections>()) {
    const std::string area =
        mask ? fmt::format(", a mask of {} pixels", std::ranges::count(mask->pixels, 1)) : "";
    text += score_line(score, index, label, "  " + box_text(box) + area);
  }
  return text.empty() ? no_object_line : text;
}

constexpr std::string_view example = R"(
    for (const ferry::Detection& object : model.detect(argv[i])) {
      const auto [x0, y0, x1, y1] = object.box;  // In the image's pixels.
      std::cout << "  " << object.label << ' ' << object.score << " at " << x0 << ' ' << y0 << ' '
                << x1 << ' ' << y1 << '\n';
    }
)";

}  // namespace

std::vector<Finding> OutputReader::detect(const Tensors& outputs, const Geometry& geometry,
                                          const DetectOptions& options) const {
  check_options(options);
  return about(header_.name, [&] {
    const FloatOutputs floats(outputs);
    const auto layout = layout_in(outputs, floats, options);
    if (!layout) refuse("gives the classes of pixels, and no objects; use segment");
    return objects(floats, *layout, geometry, options);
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
  if (finds_objects(recipe_.task) || recipe_.head != Recipe::Head::automatic) {
    return layouts_by_shape(shapes, recipe_);
  }
  if (!recipe_.outputs.answer.empty()) return {};
  try {
    std::vector<DetectorLayout> layouts = layouts_by_shape(shapes, recipe_);
    std::erase_if(layouts, [](const DetectorLayout& layout) { return layout.masks.empty(); });
    return layouts;
  } catch (const Error&) {
    return {};  // The caller then tries the semantic layouts.
  }
}

std::vector<Finding> OutputReader::objects(const FloatOutputs& outputs,
                                           const DetectorLayout& layout, const Geometry& geometry,
                                           const DetectOptions& options) const {
  std::optional<MaskMaker> masks;
  if (!layout.masks.empty()) masks.emplace(outputs, layout);
  // transformers and Ultralytics do not clip a DETR's boxes to the image.
  const bool clips = !layout.traits().is_detr;
  std::vector<Finding> found;
  for (const ScoredBox& each :
       find_boxes(outputs, layout, geometry.x.size, geometry.y.size, options)) {
    Finding object{
        {each.index, label_of(each.index), each.score, in_image(each.box, geometry, clips)}};
    if (layout.extras) {
      const Table table(outputs, *layout.extras);
      std::vector<float> extras(layout.extras->count);
      for (std::size_t i = 0; i < extras.size(); ++i) {
        extras[i] = table.at(each.row, i);
        if (!std::isfinite(extras[i])) fail("gives an infinite keypoint or angle");
      }
      task().read_extras(object, each.box, extras, recipe_, geometry);
    }
    if (masks) object.mask = masks->make(each.row, object.box, geometry);
    const bool is_void = layout.weights && std::ranges::count(object.mask->pixels, 1) == 0;
    if (!is_void) found.push_back(std::move(object));
  }
  return found;
}

extern constinit const TaskDefinition detect_task = {
    .has_scores = true,
    .decode_image = decode,
    .add_json = add_json,
    .to_text = to_text,
    .draw = draw_answer,
    .example = example,
};

}  // namespace ferry
