// What the steps' reports have in common.
#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/accuracy.h"
#include "ferry/timing.h"

namespace ferry::steps {

/// Lines with a title at the left. Names are made safe for a terminal.
class ReportText {
 public:
  void add(std::string_view title, std::string_view line);

  /// A line for each of the first few items. The rest are in the JSON.
  template <typename Items, typename LineOf>
  void add_list(std::string_view title, const Items& items, const LineOf& line_of) {
    constexpr std::size_t most_listed = 12;
    for (std::size_t i = 0; i < items.size() && i < most_listed; ++i) {
      add(i == 0 ? title : "", line_of(items[i]));
    }
    if (items.size() <= most_listed) return;
    add("", fmt::format("and {} more, which --json lists", items.size() - most_listed));
  }

  void add_size(std::uint64_t before, std::uint64_t after);
  void add_accuracy(const Accuracy& accuracy);  ///< And whether the budget holds.
  void add_speed(const Timing& timing);
  /// `advice` is what to do, other than --force, about a result that was not written.
  void add_objections(const std::vector<std::string>& objections, bool is_written,
                      std::string_view advice);

  const std::string& text() const { return text_; }  ///< Newline-terminated lines.

 private:
  std::string text_;
};

}  // namespace ferry::steps
