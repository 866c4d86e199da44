// The files that a step reads, which its outputs must not replace.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ferry/accuracy.h"
#include "ir/graph.h"
#include "os/output.h"

namespace ferry::verification {

/// The model's file, and those of its weights.
void protect_model(OutputWriter& writer, const std::filesystem::path& path,
                   const ir::Module& module);

/// What `--data` and `--recipe` name, with the samples and the tables of labels in folders.
void protect_data(OutputWriter& writer, const std::vector<std::string>& data,
                  const std::optional<Recipe>& recipe);

/// The same, with the test data and the labels.
void protect_data(OutputWriter& writer, const AccuracyOptions& options);

}  // namespace ferry::verification
