// What every session that runs ONNX Runtime's optimizer starts from.
#pragma once

#include <string>
#include <vector>

#include "backends/ort/ort.h"
#include "model_file/header.h"

namespace ferry {

/// Options for one thread and no log, with the optimizer at `level`, or as high as the model's
/// RunLimits allow. The rewrites that are known to change answers are off, and so are `also_off`.
OrtPointer<OrtSessionOptions> new_session_options(const OrtLibrary& ort, const ModelHeader& header,
                                                  Options::Optimization level,
                                                  std::vector<std::string> also_off = {});

/// Options for one run, with one setting.
OrtPointer<OrtRunOptions> run_options(const OrtLibrary& ort, const char* key,
                                      const std::string& value);

}  // namespace ferry
