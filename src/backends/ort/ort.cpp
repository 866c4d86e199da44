#include "backends/ort/ort.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <map>
#include <mutex>
#include <string_view>

#include "base/error.h"
#include "base/log.h"
#include "os/file.h"
#include "os/paths.h"
#include "os/shared_library.h"
#include "os/system.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

constexpr const char* environment_log_id = "ferry";

thread_local OrtLog* listener = nullptr;

int release_of(const OrtApiBase& base) {
  const char* version = base.GetVersionString();
  if (!std::string_view(version).starts_with("1.")) return std::numeric_limits<int>::max();
  return static_cast<int>(std::strtol(version + 2, nullptr, 10));
}

/// Asked for a version that it lacks, ORT writes to stderr, so the release's number is read first.
int newest_api(const OrtApiBase& base) { return std::min(release_of(base), ORT_API_VERSION); }

const OrtApiBase& open_library(const fs::path& path) {
  try {
    void* entry = load_symbol(path, "OrtGetApiBase");
    if (entry == nullptr) refuse("{}: is not ONNX Runtime: it has no OrtGetApiBase", path.string());
    const OrtApiBase& base = *reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
    const int api = newest_api(base);
    if (api < oldest_ort_api || base.GetApi(api) == nullptr) {
      refuse("{}: is ONNX Runtime {}, which is too old", path.string(), base.GetVersionString());
    }
    return base;
  } catch (const Error& error) {
    refuse(
        "{}; set FERRY_ORT_LIBRARY to the {} of ONNX Runtime 1.{} or later (1.{} or "
        "later for ferry's own kernels)",
        error.what(), library_file("onnxruntime"), oldest_ort_api, ORT_API_VERSION);
  }
}

void forward_log(void*, OrtLoggingLevel level, const char*, const char* id, const char*,
                 const char* message) {
  if (listener != nullptr) {
    listener->lines.emplace_back(message);
    if (level >= ORT_LOGGING_LEVEL_ERROR) listener->errors.emplace_back(message);
  }
  const std::string_view source = id;
  const bool is_asked_for = source != environment_log_id && source != OrtLog::unprinted;
  const auto least = log::is_verbose() ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_FATAL;
  if (is_asked_for || level >= least) log::note(std::string("onnxruntime: ") + message);
}

Error::Kind kind_of(OrtErrorCode code, std::string_view message) {
  const auto says = [&](std::string_view words) { return message.find(words) != message.npos; };
  if (says(internal_error_mark)) return Error::Kind::internal;
  if (says(no_memory_mark) || says("Failed to allocate memory") || says("bad_alloc") ||
      says("out of memory") || says("No space left on device")) {
    return Error::Kind::no_resources;
  }
  return code == ORT_INVALID_ARGUMENT ? Error::Kind::bad_input : Error::Kind::failed;
}

const OrtLibrary* load(const fs::path& path) {
  set_default_variable("ORT_DISABLE_TELEMETRY", "1");
  const OrtApiBase& base = open_library(path);
  const int api_version = newest_api(base);
  const OrtApi& api = *base.GetApi(api_version);
  OrtEnv* environment = nullptr;
  const OrtPointer<OrtStatus> status(
      api.CreateEnvWithCustomLogger(forward_log, nullptr, ORT_LOGGING_LEVEL_WARNING,
                                    environment_log_id, &environment),
      api.ReleaseStatus);
  if (status) fail("{}: cannot start: {}", path.string(), api.GetErrorMessage(status.get()));
  // On Windows they go through the system's own telemetry, which the variable does not reach.
  if (is_windows() && variable("ORT_DISABLE_TELEMETRY") != "0")
    api.ReleaseStatus(api.DisableTelemetryEvents(environment));
  log::detail(fmt::format("ONNX Runtime {} from {}", base.GetVersionString(), path.string()));
  return new OrtLibrary{api,         environment, base.GetVersionString(),
                        api_version, path,        release_of(base)};
}

}  // namespace

fs::path default_ort_path() {
  const fs::path chosen = variable("FERRY_ORT_LIBRARY");
  if (chosen.empty())
    return library_folder() / (is_windows() ? "ferry.libs" : "ferry") / library_file("onnxruntime");
  return is_there(chosen) ? absolute_path(chosen) : chosen;
}

const OrtLibrary& ort_library(const fs::path& path) {
  // Never released: a model or an output of the caller's may live until the process ends.
  static auto& libraries = *new std::map<fs::path, const OrtLibrary*>;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const OrtLibrary*& library = libraries[real_path(path)];
  if (library == nullptr) library = load(path);
  return *library;
}

const OrtLibrary& ort_library() {
  static const OrtLibrary* const library = &ort_library(default_ort_path());
  return *library;
}

std::vector<std::string> OrtLibrary::provider_names() const {
  char** names = nullptr;
  int count = 0;
  check(api.GetAvailableProviders(&names, &count));
  std::vector<std::string> copies(names, names + count);
  check(api.ReleaseAvailableProviders(names, count));
  return copies;
}

void OrtLibrary::check(OrtStatus* status) const {
  if (status == nullptr) return;
  const OrtPointer<OrtStatus> owner(status, api.ReleaseStatus);
  std::string message = api.GetErrorMessage(status);
  // NVIDIA's errors come between lines of C++ signatures and the build machine's paths.
  if (const std::size_t end = message.find(" ; GPU="); end != std::string::npos) {
    const std::size_t failure = message.rfind(" failure ", end);
    const std::size_t start =
        failure == std::string::npos ? 0 : message.rfind(' ', failure - 1) + 1;
    message = message.substr(start, end - start);
  }
  // So does a plugin's: "/src/file.cc:393 SIGNATURE [ONNXRuntimeError] : 2 : NAME : its words".
  if (std::size_t at = message.find("[ONNXRuntimeError]");
      message.starts_with('/') || message.find(":\\") == 1) {
    for (int field = 0; field < 3 && at != std::string::npos; ++field) {
      at = message.find(" : ", at + 1);
    }
    if (at != std::string::npos) message.erase(0, at + 3);
  }
  message.erase(message.find_last_not_of(" \n.") + 1);
  throw Error(message, kind_of(api.GetErrorCode(status), message));
}

OrtLog::OrtLog() : outer_(std::exchange(listener, this)) {}
OrtLog::~OrtLog() { listener = outer_; }

}  // namespace ferry
