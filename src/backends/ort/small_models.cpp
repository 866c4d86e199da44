#include "backends/ort/small_models.h"

#include <algorithm>

namespace ferry {

std::string model_around(const std::string& graph, std::int64_t ir_version, std::int64_t opset) {
  return field(1, ir_version) + field(7, field(2, "graph") + graph) + field(8, field(2, opset));
}

std::string float_value(std::string_view name, const Shape& shape) {
  std::string axes;
  for (const std::int64_t size : shape) axes += field(1, field(1, size));
  return field(1, name) + field(2, field(1, field(1, 1) + field(2, axes)));
}

bool loads_empty_model(const OrtLibrary& ort, std::int64_t ir_version, std::int64_t opset) {
  // One input, which is also the output.
  const std::string model = model_around(
      field(11, float_value("x", {})) + field(12, float_value("x", {})), ir_version, opset);
  OrtSessionOptions* settings = nullptr;
  ort.check(ort->CreateSessionOptions(&settings));
  const OrtPointer<OrtSessionOptions> owner(settings, ort->ReleaseSessionOptions);
  ort.check(ort->SetIntraOpNumThreads(settings, 1));
  ort.check(ort->SetSessionLogSeverityLevel(settings, ORT_LOGGING_LEVEL_FATAL));
  OrtSession* session = nullptr;
  const OrtPointer<OrtStatus> status(
      ort->CreateSessionFromArray(ort.environment, model.data(), model.size(), settings, &session),
      ort->ReleaseStatus);
  ort->ReleaseSession(session);
  return !status;
}

std::int64_t newest_opset(const OrtLibrary& ort, std::int64_t wanted) {
  constexpr std::int64_t oldest = 7;
  constexpr std::int64_t beyond_any = 64;
  for (std::int64_t version = std::min(wanted, beyond_any); version > oldest; --version) {
    if (loads_empty_model(ort, 8, version)) return version;
  }
  return oldest;
}

}  // namespace ferry
