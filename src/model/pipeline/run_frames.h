#pragma once

#include "model/pipeline/results.h"

namespace ferry {

/// As run_files(), for raw frames of one format that follow each other in files or pipes, as ffmpeg
/// writes them. "-" is the standard input. Each is reported as soon as it has run. It saves
/// nothing.
void run_frames(const std::filesystem::path& model, const Options& options,
                const std::vector<std::string>& streams, const ImageView& format,
                const RunSettings& settings, const Reporter& report);

}  // namespace ferry
