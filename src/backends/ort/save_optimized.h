// Having ONNX Runtime write a model as its optimizer leaves it.
#pragma once

#include <filesystem>

#include "ferry/options.h"
#include "model_file/model_file.h"

namespace ferry {

/// As ONNX, for this CPU. Its weights go in a second file, so that it may be over 2 GB.
void save_optimized(const ModelFile& file, Options::Optimization level,
                    const std::filesystem::path& path);

/// As an .ort file, for any x86-64 CPU or for any ARM one.
void save_ort_format(const ModelFile& file, bool is_for_arm, const std::filesystem::path& path);

}  // namespace ferry
