#include "steps/optimize_report.h"

#include <algorithm>

#include "accuracy/accuracy_report.h"
#include "base/text.h"
#include "compare/report.h"
#include "passes/fuse/fuse.h"
#include "steps/report_text.h"

namespace ferry::steps {
namespace {

/// The layers of a model are alike, so one line stands for all that have one reason.
class Reasons {
 public:
  void add(const std::string& kind, const std::string& node, const std::string& reason) {
    const auto found = std::ranges::find_if(
        groups_, [&](const Group& each) { return each.kind == kind && each.reason == reason; });
    if (found == groups_.end()) return groups_.push_back({kind, node, reason});
    ++found->more;
  }

  void print(std::string_view title, ReportText& text) const {
    text.add_list(title, groups_, [](const Group& group) {
      const bool has_both = !group.kind.empty() && !group.node.empty();
      return fmt::format("{}{}{}{}: {}", group.kind, has_both ? " at " : "", group.node,
                         group.more > 0 ? fmt::format(" and {} more", group.more) : "",
                         group.reason);
    });
  }

 private:
  struct Group {
    std::string kind, node, reason;
    std::size_t more = 0;
  };
  std::vector<Group> groups_;
};

}  // namespace

std::string to_text(const OptimizeReport& report) {
  ReportText text;
  text.add("fused", passes::describe_fusions(report.fused, report.attention_blocks));
  if (!report.nothing_to_fuse.empty()) text.add("", report.nothing_to_fuse);
  Reasons left_alone;
  for (const auto& [fusion, node, reason] : report.left_alone) left_alone.add(fusion, node, reason);
  left_alone.print("left alone", text);
  text.add("nodes",
           fmt::format("{} to {}, for {}{}", report.nodes_before, report.nodes_after, report.target,
                       report.level.empty() ? "" : " at level " + report.level));
  for (const std::string& note : report.check.notes) text.add("note", note);
  text.add(report.fp16 ? "in float32" : "check", verification::describe(report.check));
  if (const auto& half = report.fp16) {
    text.add("float16", fmt::format("{} of {}", half->half_nodes,
                                    counted(half->half_nodes + half->float_nodes.size(), "node")));
    Reasons float_nodes;
    for (const auto& [node, reason] : half->float_nodes) float_nodes.add("", node, reason);
    float_nodes.print("float32", text);
    text.add_accuracy(half->accuracy);
  }
  text.add_size(report.bytes_before, report.bytes_after);
  if (report.timing) text.add_speed(*report.timing);
  text.add_objections(report.objections, report.is_written,
                      report.fp16 ? "name nodes with --keep-float, allow more with --max-drop"
                      : report.level.empty() ? "name another machine with --target"
                                             : "try a lower --level, or --provider cpu");
  return text.text();
}

}  // namespace ferry::steps
