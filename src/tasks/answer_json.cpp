#include "tasks/answer_json.h"

#include <cmath>

#include "base/json.h"

namespace ferry {
namespace {

constexpr int float_digits = 7;

Json box_json(const Box& box) {
  Json corners = Json::array();
  for (const double value : {box.x0, box.y0, box.x1, box.y1}) {
    corners.push_back(std::round(100 * value) / 100 + 0.0);
  }
  return corners;
}

/// COCO's run-length encoding: the lengths of runs outside and inside in turn, down the columns.
class Runs {
 public:
  /// `place` counts down the columns, and must grow from call to call.
  void add(std::int64_t place) {
    if (counts_.empty() || place != end_) counts_.insert(counts_.end(), {place - end_, 0});
    ++counts_.back();
    end_ = place + 1;
  }

  Json to_json(const Answer& answer) const {
    Json counts = counts_;
    const std::int64_t rest = std::int64_t{answer.width} * answer.height - end_;
    if (rest > 0) counts.push_back(rest);
    return {{"size", {answer.height, answer.width}}, {"counts", std::move(counts)}};
  }

 private:
  std::vector<std::int64_t> counts_;
  std::int64_t end_ = 0;
};

Json mask_json(const Mask& mask, const Answer& answer) {
  Runs runs;
  for (std::int64_t x = 0; x < mask.width; ++x) {
    for (std::int64_t y = 0; y < mask.height; ++y) {
      if (mask.pixels[y * mask.width + x] != 0) runs.add((mask.x + x) * answer.height + mask.y + y);
    }
  }
  return runs.to_json(answer);
}

Json top_json(const std::vector<Prediction>& top) {
  Json list = Json::array();
  for (const auto& [index, label, probability] : top) {
    list.push_back(
        {{"class", index}, {"label", label}, {"probability", rounded(probability, float_digits)}});
  }
  return list;
}

Json values_json(const std::vector<Measurement>& values) {
  Json list = Json::array();
  for (const auto& [index, label, value] : values) {
    list.push_back({{"index", index}, {"label", label}, {"value", rounded(value, float_digits)}});
  }
  return list;
}

Json detections_json(const std::vector<Detection>& objects, const Answer& answer) {
  Json list = Json::array();
  for (const auto& [index, label, score, box, mask] : objects) {
    list.push_back({{"class", index},
                    {"label", label},
                    {"score", rounded(score, float_digits)},
                    {"box", box_json(box)}});
    if (mask) list.back()["mask"] = mask_json(*mask, answer);
  }
  return list;
}

Json segments_json(const Segmentation& segmentation, const Answer& answer) {
  std::vector<Runs> runs;
  for (std::int64_t x = 0; x < answer.width; ++x) {
    for (std::int64_t y = 0; y < answer.height; ++y) {
      const int index = segmentation.classes[y * answer.width + x];
      if (index >= std::ssize(runs)) runs.resize(index + 1);
      if (index >= 0) runs[index].add(x * answer.height + y);
    }
  }
  Json list = Json::array();
  for (const auto& [index, label, pixels, box] : segmentation.segments) {
    list.push_back({{"class", index},
                    {"label", label},
                    {"pixels", pixels},
                    {"box", box_json(box)},
                    {"mask", runs[index].to_json(answer)}});
  }
  return list;
}

}  // namespace

void add_answer(Json& object, const Answer& answer) {
  if (const auto* top = std::get_if<std::vector<Prediction>>(&answer.found)) {
    object["top"] = top_json(*top);
  } else if (const auto* objects = std::get_if<std::vector<Detection>>(&answer.found)) {
    object["detections"] = detections_json(*objects, answer);
  } else if (const auto* values = std::get_if<std::vector<Measurement>>(&answer.found)) {
    object["values"] = values_json(*values);
  } else if (const auto* embedding = std::get_if<Embedding>(&answer.found)) {
    for (const float element : *embedding) object["embedding"].push_back(rounded(element, 9));
  } else {
    object["segments"] = segments_json(std::get<Segmentation>(answer.found), answer);
  }
}

}  // namespace ferry
