#include "backends/ort/providers/placement.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "backends/ort/old_releases.h"
#include "backends/ort/providers.h"
#include "backends/ort/session.h"
#include "base/text.h"
#include "ferry/error.h"

namespace ferry {
namespace {

std::vector<PlacedNode> ask_session(const OrtLibrary& ort, OrtSession* session) {
  const auto text_from = [&](auto get, const auto* object) {
    const char* text = nullptr;
    ort.check(get(object, &text));
    return std::string(text);
  };
  const OrtEpAssignedSubgraph* const* groups = nullptr;
  std::size_t group_count = 0;
  ort.check(ort->Session_GetEpGraphAssignmentInfo(session, &groups, &group_count));
  std::vector<PlacedNode> placed;
  for (const OrtEpAssignedSubgraph* group : std::span(groups, group_count)) {
    const bool is_cpu = text_from(ort->EpAssignedSubgraph_GetEpName, group) == ort_cpu_provider;
    const OrtEpAssignedNode* const* nodes = nullptr;
    std::size_t count = 0;
    ort.check(ort->EpAssignedSubgraph_GetNodes(group, &nodes, &count));
    for (const OrtEpAssignedNode* node : std::span(nodes, count)) {
      const std::string op = ir::qualified_op(text_from(ort->EpAssignedNode_GetDomain, node),
                                              text_from(ort->EpAssignedNode_GetOperatorType, node));
      placed.push_back({text_from(ort->EpAssignedNode_GetName, node), op, is_cpu});
    }
  }
  return placed;
}

/// Follows sizes and constants through a model's graphs.
class ShapeArithmetic {
 public:
  explicit ShapeArithmetic(const ir::Graph& graph) {
    for (const ir::Node* node : graph.all_nodes()) visit(*node);
  }

  /// Whether it is shape arithmetic. An unnamed node, or one that ORT made, is matched by operator.
  bool take(const PlacedNode& node) {
    const auto named = by_name_.find(node.name);
    if (named == by_name_.end()) return unnamed_[node.op]-- > 0;
    return named->second;
  }

 private:
  void visit(const ir::Node& node) {
    static const std::set<std::string_view> makes_data = {
        "ConstantOfShape", "If", "Loop", "Scan", "RandomNormalLike", "RandomUniformLike"};
    bool reads_size = false;
    bool reads_data = makes_data.contains(node.op());
    for (const ir::Value* input : node.inputs()) {
      if (sizes_.contains(input)) {
        reads_size = true;
      } else if (input && !input->initializer() && !constants_.contains(input)) {
        reads_data = true;
      }
    }
    const bool gives_size = node.is("Shape") || node.is("Size") || (reads_size && !reads_data);
    for (const ir::Value* output : node.outputs()) {
      if (output && (gives_size || !reads_data)) (gives_size ? sizes_ : constants_).insert(output);
    }
    if (node.name().empty()) {
      unnamed_[node.op()] += gives_size ? 1 : 0;
    } else {
      by_name_[node.name()] = gives_size;
    }
  }

  std::unordered_set<const ir::Value*> constants_, sizes_;
  std::unordered_map<std::string_view, bool> by_name_;
  std::map<std::string, int> unnamed_;
};

}  // namespace

PlacementRecorder::PlacementRecorder(const OrtLibrary& ort, OrtSessionOptions* settings,
                                     bool prints_log)
    : ort_(ort) {
  if (ort_has(ort, OrtFeature::node_assignments)) {
    set_config(ort, settings, "session.record_ep_graph_assignment_info", "1");
    return;
  }
  ort.check(ort->SetSessionLogSeverityLevel(settings, ORT_LOGGING_LEVEL_VERBOSE));
  if (!prints_log) ort.check(ort->SetSessionLogId(settings, OrtLog::unprinted));
}

std::vector<PlacedNode> PlacementRecorder::nodes(OrtSession* session,
                                                 const ModelHeader& header) const {
  if (!ort_has(ort_, OrtFeature::node_assignments)) return placement_in_log(log_.lines, header);
  try {
    return ask_session(ort_, session);
  } catch (const Error&) {
    return {};  // A minimal build does not have it.
  }
}

std::vector<std::string> left_to_cpu(const std::vector<PlacedNode>& nodes,
                                     const ir::Module& model) {
  std::vector<std::string> left;
  if (std::ranges::none_of(nodes, &PlacedNode::is_on_cpu)) return left;
  ShapeArithmetic shapes(model.graph());
  for (const PlacedNode& node : nodes) {
    if (!node.is_on_cpu || shapes.take(node)) continue;
    left.push_back(node.op);
    if (!node.name.empty()) left.back() += fmt::format(" ({})", node.name);
  }
  return left;
}

std::string describe_nodes(const std::vector<std::string>& nodes) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string> parts = nodes;
  if (nodes.size() > most_named) {
    std::map<std::string, int> counts;
    for (const std::string& node : nodes) ++counts[node.substr(0, node.find(' '))];
    parts.clear();
    for (const auto& [op, count] : counts) parts.push_back(fmt::format("{} {}", count, op));
  }
  return fmt::format("{}: {}", counted(nodes.size(), "node"), fmt::join(parts, ", "));
}

}  // namespace ferry
