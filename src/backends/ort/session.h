// The one way to open a session of ONNX Runtime's, and the options that each starts from.
#pragma once

#include <string>
#include <vector>

#include "backends/ort/ort.h"
#include "model_file/model_file.h"

namespace ferry {

/// Options for one thread and no log, with the optimizer at `level`, or as high as the model's
/// RunLimits allow. The rewrites that are known to change answers are off, and so are `also_off`.
OrtPointer<OrtSessionOptions> new_session_options(const OrtLibrary& ort, const ModelHeader& header,
                                                  Options::Optimization level,
                                                  std::vector<std::string> also_off = {});

void set_config(const OrtLibrary& ort, OrtSessionOptions* settings, const char* key,
                const std::string& value);

/// From an encoded model, or else from the file at `path`.
OrtPointer<OrtSession> open_session(const OrtLibrary& ort, const OrtSessionOptions& settings,
                                    Bytes model, const std::filesystem::path& path = {});

inline OrtPointer<OrtSession> open_session(const OrtLibrary& ort, const OrtSessionOptions& settings,
                                           const ModelFile& file) {
  return open_session(ort, settings, file.path().empty() ? file.bytes() : Bytes(), file.path());
}

/// Options for one run, with one setting.
OrtPointer<OrtRunOptions> run_options(const OrtLibrary& ort, const char* key,
                                      const std::string& value);

}  // namespace ferry
