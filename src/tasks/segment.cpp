// The task segment: a class for each pixel, from planes of scores or from a detector's masks.
#include <algorithm>

#include "base/error.h"
#include "image/draw/draw.h"
#include "model_file/input_check.h"
#include "tasks/answer.h"
#include "tasks/answer_output.h"
#include "tasks/masks.h"
#include "tasks/show.h"

namespace ferry {
namespace {

int rank_output(const TensorInfo& output, const OutputRange& /*range*/, const Recipe& recipe) {
  const Shape shape = output.shape.value_or(Shape(4, -1));
  const bool is_float = ir::is_float(output.type);
  if (shape.size() > 4 || shape.size() < (is_float ? 3 : 2)) return 0;
  const auto labels = std::ssize(recipe.labels);
  const auto suits = [&](std::int64_t channels) {
    return channels < 0 || channels == labels || (channels == 1 && labels == 2);
  };
  const bool suits_labels = labels == 0 || !is_float ||
                            (shape.size() == 3 ? labels <= 2 : suits(shape[1]) || suits(shape[3]));
  return 1 + 4 * suits_labels + 2 * !is_named(output, "aux") + (shape.size() == 4);
}

std::any decode(const OutputReader& reader, const Tensors& outputs, const Geometry& geometry,
                const DetectOptions& options) {
  return reader.segment(outputs, geometry, options);
}

void add_json(Json& object, const Answer& answer) {
  const auto& found = answer.as<Segmentation>();
  std::vector<Runs> runs;
  for (std::int64_t x = 0; x < answer.width; ++x) {
    for (std::int64_t y = 0; y < answer.height; ++y) {
      const int index = found.classes[y * answer.width + x];
      if (index >= std::ssize(runs)) runs.resize(index + 1);
      if (index >= 0) runs[index].add(x * answer.height + y);
    }
  }
  Json& list = object["segments"] = Json::array();
  for (const auto& [index, label, pixels, box] : found.segments) {
    list.push_back({{"class", index},
                    {"label", label},
                    {"pixels", pixels},
                    {"box", box_json(box)},
                    {"mask", runs[index].to_json(answer)}});
  }
}

void draw_answer(Image& image, const Answer& answer) { draw(image, answer.as<Segmentation>()); }

std::string to_text(const Answer& answer) {
  const auto& found = answer.as<Segmentation>();
  std::string text;
  for (const auto& [index, label, pixels, box] : found.segments) {
    text += score_line(1.0 * pixels / found.classes.size(), index, label,
                       fmt::format("  {} pixels within {}", pixels, box_text(box)));
  }
  return text.empty() ? "  no pixel has a class\n" : text;
}

constexpr std::string_view expected =
    "which fits no segmentation layout that ferry knows: scores as floats "
    "[1,classes,height,width], classes as integers [1,height,width], or a detector's masks";

constexpr std::string_view example = R"(
    const ferry::Segmentation found = model.segment(argv[i]);  // `classes` has one for each pixel.
    for (const ferry::Segmentation::Segment& segment : found.segments) {
      std::cout << "  " << segment.label << ' ' << segment.pixels << " pixels\n";
    }
)";

}  // namespace

Segmentation OutputReader::segment(const Tensors& outputs, const Geometry& geometry,
                                   const DetectOptions& options) const {
  check_options(options);
  return about(header_.name, [&] {
    const FloatOutputs floats(outputs);
    const auto layout = layout_in(outputs, floats, options);
    if (!layout) return pixels(outputs, geometry, options);
    if (layout->masks.empty()) refuse("gives boxes, and no masks; use detect");
    std::vector<Finding> found = objects(floats, *layout, geometry, options);
    const std::vector<Detection> masked(std::move_iterator(found.begin()),
                                        std::move_iterator(found.end()));
    Segmentation result = classes_from(masked, geometry);
    result.segments = segments_of(result);
    for (Segmentation::Segment& each : result.segments) each.label = label_of(each.index);
    return result;
  });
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

extern constinit const TaskDefinition segment_task = {
    .rank_output = rank_output,
    .expected = expected,
    .has_scores = true,
    .decode_image = decode,
    .add_json = add_json,
    .to_text = to_text,
    .draw = draw_answer,
    .example = example,
};

}  // namespace ferry
