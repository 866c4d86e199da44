#pragma once

#include <map>
#include <string>

#include "ferry/deploy.h"
#include "model_file/header.h"

namespace ferry::deployment {

/// example.cpp and CMakeLists.txt, by name. The program suits what the model takes and gives.
std::map<std::string, std::string> example_files(const ModelHeader& header,
                                                 const DeployReport& report);

}  // namespace ferry::deployment
