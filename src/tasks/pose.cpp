// The task pose: objects with their keypoints.
#include <algorithm>

#include "base/error.h"
#include "image/draw/draw.h"
#include "tasks/answer.h"
#include "tasks/show.h"

namespace ferry {
namespace {

using Poses = std::vector<Pose>;

std::size_t count_extras(const Recipe& recipe) {
  if (recipe.keypoints.count == 0) {
    refuse(
        "the task pose needs the number of keypoints; give the recipe \"keypoints\": {{\"count\": "
        "17}}");
  }
  return static_cast<std::size_t>(recipe.keypoints.count) * recipe.keypoints.values;
}

void read_keypoints(Finding& found, const Box& /*box*/, std::span<const float> extras,
                    const Recipe& recipe, const Geometry& geometry) {
  const auto place = [](float value, const Axis& axis) {
    return static_cast<float>(std::clamp(axis.to_image(value), 0.0, 1.0 * axis.image));
  };
  for (std::size_t i = 0; i < extras.size(); i += recipe.keypoints.values) {
    found.keypoints.push_back({place(extras[i], geometry.x), place(extras[i + 1], geometry.y),
                               recipe.keypoints.values == 3 ? extras[i + 2] : 1});
  }
}

std::any decode(const OutputReader& reader, const Tensors& outputs, const Geometry& geometry,
                const DetectOptions& options) {
  Poses poses;
  for (Finding& found : reader.detect(outputs, geometry, options))
    poses.push_back({found.index, found.label, found.score, found.box, std::move(found.keypoints)});
  return poses;
}

void add_json(Json& object, const Answer& answer) {
  Json& list = object["detections"] = Json::array();
  for (const Pose& pose : answer.as<Poses>()) {
    Json& entry = list.emplace_back(object_json(pose.index, pose.label, pose.score));
    entry["box"] = box_json(pose.box);
    for (const auto& [x, y, score] : pose.keypoints)
      entry["keypoints"].emplace_back(point_json(x, y)).push_back(rounded(score, float_digits));
  }
}

std::string to_text(const Answer& answer) {
  std::string text;
  for (const auto& [index, label, score, box, keypoints] : answer.as<Poses>()) {
    text += score_line(score, index, label,
                       fmt::format("  {}, {} of {} keypoints visible", box_text(box),
                                   std::ranges::count_if(keypoints, is_visible), keypoints.size()));
  }
  return text.empty() ? no_object_line : text;
}

void draw_answer(Image& image, const Answer& answer) { draw(image, answer.as<Poses>()); }

constexpr std::string_view example = R"(
    for (const ferry::Pose& pose : model.pose(argv[i])) {
      std::cout << "  " << pose.label << ' ' << pose.score << " with keypoints";
      for (const ferry::Keypoint& point : pose.keypoints) std::cout << ' ' << point.x << ',' << point.y;
      std::cout << '\n';
    }
)";

}  // namespace

extern constinit const TaskDefinition pose_task = {
    .has_scores = true,
    .decode_image = decode,
    .count_extras = count_extras,
    .read_extras = read_keypoints,
    .add_json = add_json,
    .to_text = to_text,
    .draw = draw_answer,
    .example = example,
};

}  // namespace ferry
