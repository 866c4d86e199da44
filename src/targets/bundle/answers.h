#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ferry/bundle.h"
#include "ir/graph.h"
#include "model_file/header.h"
#include "self_test/manifest.h"

namespace ferry::bundling {

constexpr const char* answers_folder = "share/ferry/self-test/";

/// Runs the model on this machine's ONNX Runtime, with its optimizer off, and stores the inputs and
/// the outputs for the self-test. Returns warnings.
std::vector<std::string> store_answers(const ir::Module& module, const ModelHeader& header,
                                       const BundleOptions& options,
                                       const std::filesystem::path& bundle, Manifest& manifest);

}  // namespace ferry::bundling
