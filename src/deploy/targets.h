// The machines that `--target` names, in one table.
#pragma once

#include <filesystem>
#include <string_view>

#include "ferry/deploy.h"

namespace ferry::deployment {

struct Target {
  std::string_view name;  ///< Empty for this machine. quantize knows it by the same name.
  /// Refuses at once what `finish` would refuse after minutes of work. May be null.
  void (*prepare)(const DeployOptions& options) = nullptr;
  /// Adds to the new, empty `folder` what the target needs beside the model. May be null.
  DeployReport::Step (*finish)(const std::filesystem::path& model,
                               const std::filesystem::path& folder, const DeployOptions& options,
                               std::vector<std::string>& warnings) = nullptr;
  bool takes_fused = true;  ///< ONNX Runtime's fused operators.
  bool takes_fp16 = true;
  bool is_gpu = false;
  /// The file that programs load, if `finish` makes one and chooses its precision itself.
  std::string_view own_model;
};

/// Refuses a name that is not in the table.
const Target& target_named(std::string_view name);

}  // namespace ferry::deployment
