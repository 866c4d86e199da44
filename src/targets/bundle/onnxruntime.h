// The ONNX Runtime that goes into a bundle. It may be for another CPU, so it is never loaded.
#pragma once

#include <filesystem>
#include <string>

#include "model_file/header.h"
#include "os/binary.h"
#include "targets/bundle/layout.h"

namespace ferry::bundling {

struct RuntimeBuild {
  std::string version;      ///< Empty if it does not say.
  bool is_minimal = false;  ///< Then it loads only .ort files.
};

/// Refuses a file that is not a program or a library for the target.
Binary binary_for(const std::filesystem::path& path, const std::string& target);

/// Also refuses a library that is not ONNX Runtime, or is too old.
RuntimeBuild examine_ort(const std::filesystem::path& library, const std::string& target);

/// Refuses a model that is too new for that release.
void check_reads(const RuntimeBuild& build, const ModelHeader& model);

/// Replaces the bundle's library, and copies its providers and their dependencies from beside it.
void swap_ort(const std::filesystem::path& library, const std::string& target,
              const std::filesystem::path& bundle);

/// Whether the library comes with glibc or with Windows, and so with every target.
bool is_on_every_target(const std::string& library);

}  // namespace ferry::bundling
