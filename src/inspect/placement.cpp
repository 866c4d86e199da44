#include "inspect/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "ferry/error.h"
#include "runtime/ort.h"
#include "runtime/session.h"

namespace ferry::inspection {
namespace {

OrtPointer<OrtSession> open_session(const std::filesystem::path& model, const Provider& provider) {
  OrtSessionOptions* settings = nullptr;
  check(ort().CreateSessionOptions(&settings));
  const OrtPointer<OrtSessionOptions> owner(settings, ort().ReleaseSessionOptions);
  check(ort().AddSessionConfigEntry(settings, "session.record_ep_graph_assignment_info", "1"));
  // Nodes are placed before the later optimizations and the packing, which would only take time.
  check(ort().SetSessionGraphOptimizationLevel(settings, ORT_ENABLE_BASIC));
  check(ort().AddSessionConfigEntry(settings, "session.disable_prepacking", "1"));
  check(ort().SetSessionLogSeverityLevel(settings, ORT_LOGGING_LEVEL_FATAL));
  check(ort().SetIntraOpNumThreads(settings, 1));
  provider.add_to(settings, {.threads = 1});
  OrtSession* session = nullptr;
  check(ort().CreateSession(ort_library().environment, model.c_str(), settings, &session));
  return {session, ort().ReleaseSession};
}

template <typename Getter, typename Object>
std::string text_from(Getter get, const Object* object) {
  const char* text = nullptr;
  check(get(object, &text));
  return text;
}

/// A protobuf field of under 128 bytes.
std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

/// A protobuf field with a number under 128.
std::string field(int number, std::int64_t value) {
  return {static_cast<char>(number << 3),
          static_cast<char>(std::clamp<std::int64_t>(value, 0, 127))};
}

}  // namespace

bool loads_empty_model(std::int64_t ir_version, std::int64_t opset) {
  // One float input, which is also the output.
  const std::string value = field(1, "x") + field(2, field(1, field(1, 1)));
  const std::string graph = field(2, "empty") + field(11, value) + field(12, value);
  const std::string model = field(1, ir_version) + field(7, graph) + field(8, field(2, opset));
  try {
    const Session session(ModelFile(as_bytes(model)), {.provider = "cpu", .threads = 1});
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<PlacedNode> place_nodes(const std::filesystem::path& model, const Provider& provider) {
  const OrtPointer<OrtSession> session = open_session(model, provider);
  const OrtEpAssignedSubgraph* const* groups = nullptr;
  std::size_t group_count = 0;
  check(ort().Session_GetEpGraphAssignmentInfo(session.get(), &groups, &group_count));

  std::vector<PlacedNode> placed;
  for (const OrtEpAssignedSubgraph* group : std::span(groups, group_count)) {
    const bool is_cpu =
        text_from(ort().EpAssignedSubgraph_GetEpName, group) == "CPUExecutionProvider";
    const OrtEpAssignedNode* const* nodes = nullptr;
    std::size_t count = 0;
    check(ort().EpAssignedSubgraph_GetNodes(group, &nodes, &count));
    for (const OrtEpAssignedNode* node : std::span(nodes, count)) {
      const std::string domain = text_from(ort().EpAssignedNode_GetDomain, node);
      const std::string op = text_from(ort().EpAssignedNode_GetOperatorType, node);
      placed.push_back(
          {text_from(ort().EpAssignedNode_GetName, node),
           domain.empty() || domain == "ai.onnx" ? op : fmt::format("{}::{}", domain, op),
           std::string(is_cpu ? "cpu" : provider.name)});
    }
  }
  return placed;
}

}  // namespace ferry::inspection
