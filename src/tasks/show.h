// What the tasks share of their JSON and their text.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json.h"
#include "tasks/task.h"

namespace ferry {

constexpr int float_digits = 7;

constexpr const char* no_object_line = "  no object passes the threshold\n";

Json object_json(int index, const std::string& label, float score);
Json point_json(double x, double y);  ///< To a hundredth of a pixel.
Json box_json(const Box& box);
std::string box_text(const Box& box);

/// A line such as "  93.1%  tabby", with `more` in a column after it.
std::string score_line(double score, int index, const std::string& label,
                       const std::string& more = "");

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

}  // namespace ferry
