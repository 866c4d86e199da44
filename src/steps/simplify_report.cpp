#include "steps/simplify_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/byte_size.h"
#include "base/text.h"
#include "compare/report.h"

namespace ferry::steps {
namespace {

using Row = std::array<std::string, 3>;

std::string table_text(const SimplifyReport::Summary& before,
                       const SimplifyReport::Summary& after) {
  std::map<std::string, std::array<std::size_t, 2>> counts;
  for (const auto& [op, count] : before.operators) counts[op][0] = count;
  for (const auto& [op, count] : after.operators) counts[op][1] = count;

  std::vector<Row> rows = {{"", "before", "after"}};
  const auto add = [&](std::string title, const auto& first, const auto& second) {
    rows.push_back({std::move(title), fmt::to_string(first), fmt::to_string(second)});
  };
  for (const auto& [op, count] : counts) add(printable(op), count[0], count[1]);
  add("all nodes", before.nodes, after.nodes);
  add("size", size_text(before.bytes), size_text(after.bytes));
  if (before.opset != after.opset) add("opset", before.opset, after.opset);

  std::size_t width = 0;
  for (const Row& row : rows) width = std::max(width, row[0].size());
  std::string text;
  for (const Row& row : rows) {
    text += fmt::format("{:<{}}  {:>9}  {:>9}\n", row[0], width, row[1], row[2]);
  }
  return text;
}

}  // namespace

std::string to_text(const SimplifyReport& report) {
  std::string text = table_text(report.before, report.after) + "\n";
  const auto add_line = [&](const std::string& line) { text += printable(line) + "\n"; };
  for (const SimplifyReport::LeftOut& fault : report.left_out) {
    add_line(fmt::format("left out {}{}{}: {}", fault.rule, fault.node.empty() ? "" : " on ",
                         fault.node, fault.reason));
  }
  for (const std::string& note : report.check.notes) add_line("note: " + note);
  add_line(verification::describe(report.check));
  return text;
}

}  // namespace ferry::steps
