// ONNX Runtime's C API, loaded at run time. Nothing here sets ORT's C++ wrapper's global pointer,
// since the process may hold another ONNX Runtime of the user's.
#pragma once

#include <onnxruntime_c_api.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "backends/ort/about.h"

namespace ferry {

struct OrtLibrary {
  const OrtApi& api;  ///< It ends with the functions of `api_version`.
  OrtEnv* environment;
  std::string version;
  int api_version;  ///< The newest that both it and ferry have. Release 1.N has version N.
  std::filesystem::path path;
  int release;  ///< The N of 1.N, which may be past `api_version`.

  const OrtApi* operator->() const { return &api; }

  /// Those that it was built with, whether or not they can start.
  std::vector<std::string> provider_names() const;

  /// Throws what a call has reported, if anything.
  void check(OrtStatus* status) const;
};

/// Loads a library on the first call that succeeds, and keeps it for good.
const OrtLibrary& ort_library(const std::filesystem::path& path);
const OrtLibrary& ort_library();

inline const OrtApi& ort() { return ort_library().api; }
inline void check(OrtStatus* status) { ort_library().check(status); }

/// An object of ONNX Runtime's, with the function that releases it.
template <typename T>
using OrtPointer = std::unique_ptr<T, void (*)(T*)>;

/// While it lives, it keeps what ONNX Runtime logs on this thread. Some things are said only there.
class OrtLog {
 public:
  /// A session with this log id is captured here, and never printed.
  static constexpr const char* unprinted = "ferry-unprinted";

  OrtLog();
  OrtLog(const OrtLog&) = delete;
  OrtLog& operator=(const OrtLog&) = delete;
  ~OrtLog();

  std::vector<std::string> lines;
  std::vector<std::string> errors;

 private:
  OrtLog* outer_;
};

}  // namespace ferry
