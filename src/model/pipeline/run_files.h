// Runs a model over many files, keeping every core busy in bounded memory.
#pragma once

#include <filesystem>
#include <vector>

#include "ferry/options.h"
#include "model/pipeline/input_files.h"
#include "model/pipeline/results.h"

namespace ferry {

/// Reports each input in order, one at a time, from any thread. A fault of one input goes in its
/// result. One that all would share, such as an unreadable model or a missing recipe, is thrown.
void run_files(const std::filesystem::path& model, const Options& options,
               const std::vector<InputFile>& inputs, const RunSettings& settings,
               const Reporter& report);

}  // namespace ferry
