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

#include "base/text.h"
#include "model_file/wire.h"

namespace ferry {
namespace {

constexpr int first_api_with_assignments = 24;
constexpr std::string_view cpu_provider = "CPUExecutionProvider";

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
    const bool is_cpu = text_from(ort->EpAssignedSubgraph_GetEpName, group) == cpu_provider;
    const OrtEpAssignedNode* const* nodes = nullptr;
    std::size_t count = 0;
    ort.check(ort->EpAssignedSubgraph_GetNodes(group, &nodes, &count));
    for (const OrtEpAssignedNode* node : std::span(nodes, count)) {
      const std::string domain = text_from(ort->EpAssignedNode_GetDomain, node);
      std::string op = text_from(ort->EpAssignedNode_GetOperatorType, node);
      if (!domain.empty() && domain != "ai.onnx") op = fmt::format("{}::{}", domain, op);
      placed.push_back({text_from(ort->EpAssignedNode_GetName, node), op, is_cpu});
    }
  }
  return placed;
}

/// Either " All nodes placed on [X]. Number of nodes: 3", or for each provider
/// " Node(s) placed on [X]. Number of nodes: 3" and as many lines of "  Op (name)".
std::vector<PlacedNode> read_log(const std::vector<std::string>& lines, const ModelHeader& header) {
  std::vector<PlacedNode> placed;
  bool is_cpu = false;
  std::size_t to_come = 0;
  for (const std::string& line : lines) {
    const std::size_t bracket = line.find(" (");
    if (line.find(" placed on [") != std::string::npos) {
      is_cpu = line.find(cpu_provider) != std::string::npos;
      to_come = std::strtoul(line.c_str() + line.rfind(' '), nullptr, 10);
      if (!line.starts_with(" All")) continue;
      for (const auto& [op, count] : header.operators) {
        if (op != "Constant") placed.insert(placed.end(), count, {"", op, is_cpu});
      }
      break;
    } else if (to_come > 0 && line.starts_with("  ") && bracket != std::string::npos) {
      placed.push_back({line.substr(bracket + 2, line.size() - bracket - 3),
                        line.substr(2, bracket - 2), is_cpu});
      --to_come;
    }
  }
  return placed;
}

/// Follows sizes and constants through a model's graphs.
class ShapeArithmetic {
 public:
  explicit ShapeArithmetic(Bytes model) { read_graph(field_of(model, model_graph)); }

  /// A node that has no name, or one of ORT's making, goes by its operator.
  bool take(const PlacedNode& node) {
    const auto named = by_name_.find(node.name);
    if (named == by_name_.end()) return unnamed_[node.op]-- > 0;
    return named->second;
  }

 private:
  // The field numbers of onnx.proto.
  enum { model_graph = 7, graph_node = 1, graph_initializer = 5, tensor_name = 8 };
  enum { node_input = 1, node_output = 2, node_name = 3, node_op = 4, node_attribute = 5 };
  enum { attribute_graph = 6 };

  void read_graph(Bytes graph) {
    for (Fields field(graph); field.next();) {
      if (field.number() != graph_initializer) continue;
      constants_.insert(as_text(field_of(field.bytes(), tensor_name)));
    }
    for (Fields field(graph); field.next();) {
      if (field.number() == graph_node) read_node(field.bytes());
    }
  }

  void read_node(Bytes node) {
    static const std::set<std::string_view> makes_data = {
        "ConstantOfShape", "If", "Loop", "Scan", "RandomNormalLike", "RandomUniformLike"};
    const std::string_view op = as_text(field_of(node, node_op));
    bool reads_size = false;
    bool reads_data = makes_data.contains(op);
    for (Fields field(node); field.next();) {
      if (field.number() == node_attribute) read_graph(field_of(field.bytes(), attribute_graph));
      if (field.number() != node_input || field.text().empty()) continue;
      if (sizes_.contains(field.text())) {
        reads_size = true;
      } else if (!constants_.contains(field.text())) {
        reads_data = true;
      }
    }
    const bool gives_size = op == "Shape" || op == "Size" || (reads_size && !reads_data);
    for (Fields field(node); field.next();) {
      if (field.number() != node_output || (reads_data && !gives_size)) continue;
      (gives_size ? sizes_ : constants_).insert(field.text());
    }
    const std::string_view name = as_text(field_of(node, node_name));
    if (name.empty()) {
      unnamed_[std::string(op)] += gives_size ? 1 : 0;
    } else {
      by_name_[name] = gives_size;
    }
  }

  std::unordered_set<std::string_view> constants_;
  std::unordered_set<std::string_view> sizes_;
  std::unordered_map<std::string_view, bool> by_name_;
  std::map<std::string, int> unnamed_;
};

}  // namespace

PlacementRecorder::PlacementRecorder(const OrtLibrary& ort, OrtSessionOptions* settings,
                                     bool prints_log)
    : ort_(ort) {
  if (ort.api_version >= first_api_with_assignments) {
    ort.check(ort->AddSessionConfigEntry(settings, "session.record_ep_graph_assignment_info", "1"));
    return;
  }
  ort.check(ort->SetSessionLogSeverityLevel(settings, ORT_LOGGING_LEVEL_VERBOSE));
  if (!prints_log) ort.check(ort->SetSessionLogId(settings, OrtLog::unprinted));
}

std::vector<PlacedNode> PlacementRecorder::nodes(OrtSession* session,
                                                 const ModelHeader& header) const {
  if (ort_.api_version < first_api_with_assignments) return read_log(log_.lines, header);
  try {
    return ask_session(ort_, session);
  } catch (const Error&) {
    return {};  // A minimal build does not have it.
  }
}

std::vector<std::string> left_to_cpu(const std::vector<PlacedNode>& nodes, Bytes model) {
  std::vector<std::string> left;
  if (std::ranges::none_of(nodes, &PlacedNode::is_on_cpu)) return left;
  std::optional<ShapeArithmetic> shapes;
  try {
    shapes.emplace(model);
  } catch (const WireError&) {
    shapes.emplace(Bytes());  // It is not protobuf, but ORT's own format.
  }
  for (const PlacedNode& node : nodes) {
    if (!node.is_on_cpu || shapes->take(node)) continue;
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
