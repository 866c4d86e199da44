#pragma once

#include <span>

#include "model/pipeline/results.h"
#include "model/pipeline/text_files.h"

namespace ferry {

/// As run_files(), for texts. It saves nothing.
void run_texts(const std::filesystem::path& model, const Options& options,
               std::span<const NamedText> texts, const RunSettings& settings,
               const Reporter& report);

}  // namespace ferry
