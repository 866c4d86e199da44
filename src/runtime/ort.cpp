#include "runtime/ort.h"

#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/shared_library.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

fs::path library_path() {
  const char* chosen = std::getenv("FERRY_ORT_LIBRARY");
  if (chosen == nullptr || *chosen == 0) return library_folder() / "ferry" / "libonnxruntime.so";
  std::error_code ignored;
  return fs::exists(chosen, ignored) ? fs::absolute(chosen) : fs::path(chosen);
}

const OrtApiBase& open_library(const fs::path& path) {
  try {
    void* entry = load_symbol(path, "OrtGetApiBase");
    if (entry == nullptr) refuse("{}: is not ONNX Runtime: it has no OrtGetApiBase", path.string());
    const OrtApiBase& base = *reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
    // Release 1.N has API version N. Asked for a later one, it writes to stderr, so look first.
    const char* version = base.GetVersionString();
    const bool is_old = std::string_view(version).starts_with("1.") &&
                        std::strtol(version + 2, nullptr, 10) < ORT_API_VERSION;
    if (is_old || base.GetApi(ORT_API_VERSION) == nullptr) {
      refuse("{}: is ONNX Runtime {}, which is too old", path.string(), version);
    }
    return base;
  } catch (const Error& error) {
    refuse("{}; set FERRY_ORT_LIBRARY to the libonnxruntime.so of ONNX Runtime 1.{} or later",
           error.what(), ORT_API_VERSION);
  }
}

void forward_log(void*, OrtLoggingLevel, const char*, const char*, const char*,
                 const char* message) {
  log::note(std::string("onnxruntime: ") + message);
}

const OrtLibrary* load() {
  set_default_variable("ORT_DISABLE_TELEMETRY", "1");
  const fs::path path = library_path();
  const OrtApiBase& base = open_library(path);
  const OrtApi& api = *base.GetApi(ORT_API_VERSION);
  OrtEnv* environment = nullptr;
  const auto level = log::is_verbose() ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_FATAL;
  const OrtPointer<OrtStatus> status(
      api.CreateEnvWithCustomLogger(forward_log, nullptr, level, "ferry", &environment),
      api.ReleaseStatus);
  if (status) fail("{}: cannot start: {}", path.string(), api.GetErrorMessage(status.get()));
  log::detail(fmt::format("ONNX Runtime {} from {}", base.GetVersionString(), path.string()));
  return new OrtLibrary{api, environment, base.GetVersionString()};
}

}  // namespace

const OrtLibrary& ort_library() {
  // Never released: a model or an output of the caller's may live until the process ends.
  static const OrtLibrary* const library = load();
  return *library;
}

void check(OrtStatus* status) {
  if (status == nullptr) return;
  const OrtPointer<OrtStatus> owner(status, ort().ReleaseStatus);
  std::string message = ort().GetErrorMessage(status);
  message.erase(message.find_last_not_of(" \n.") + 1);
  const bool is_callers_fault = ort().GetErrorCode(status) == ORT_INVALID_ARGUMENT;
  throw Error(message, is_callers_fault ? Error::Kind::bad_input : Error::Kind::failed);
}

}  // namespace ferry
