#pragma once

#include <filesystem>
#include <string>

#include "deploy/steps.h"
#include "ferry/deploy.h"

namespace ferry::deployment {

/// ferry::deploy for a model that the caller has exported to `file`. `source` stands for it.
DeployReport deploy_exported(const std::string& source, const std::filesystem::path& file,
                             Made exported, const std::filesystem::path& folder,
                             const DeployOptions& options);

/// Refuses what is wrong with the options or the folder, before any long work.
void check_request(const std::filesystem::path& folder, const DeployOptions& options);

}  // namespace ferry::deployment
