#include "tasks/show.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"

namespace ferry {

Json object_json(int index, const std::string& label, float score) {
  return {{"class", index}, {"label", label}, {"score", rounded(score, float_digits)}};
}

Json point_json(double x, double y) {
  return {std::round(100 * x) / 100 + 0.0, std::round(100 * y) / 100 + 0.0};
}

Json box_json(const Box& box) {
  Json corners = point_json(box.x0, box.y0);
  for (const Json& value : point_json(box.x1, box.y1)) corners.push_back(value);
  return corners;
}

std::string box_text(const Box& box) {
  return fmt::format("[{}, {}, {}, {}]", std::llround(box.x0), std::llround(box.y0),
                     std::llround(box.x1), std::llround(box.y1));
}

std::string score_line(double score, int index, const std::string& label, const std::string& more) {
  const std::string name = label == std::to_string(index) ? "class " + label : printable(label);
  return fmt::format("  {:5.1f}%  {:{}}{}\n", 100 * score, name, more.empty() ? 1 : 16, more);
}

}  // namespace ferry
