// ONNX Runtime's C API, loaded at run time. Nothing here sets ORT's C++ wrapper's global pointer,
// since the process may hold another ONNX Runtime of the user's.
#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>

namespace ferry {

struct OrtLibrary {
  const OrtApi& api;
  OrtEnv* environment;
  std::string version;
};

/// Loads $FERRY_ORT_LIBRARY, or else ferry's own copy, on the first call that succeeds.
const OrtLibrary& ort_library();

inline const OrtApi& ort() { return ort_library().api; }

/// Throws what a call to ONNX Runtime has reported, if anything.
void check(OrtStatus* status);

/// An object of ONNX Runtime's, with the function that releases it.
template <typename T>
using OrtPointer = std::unique_ptr<T, void (*)(T*)>;

}  // namespace ferry
