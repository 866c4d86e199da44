// Holds an ncnn model, from any converter, against the ONNX model that it was made from.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "ferry/verify.h"
#include "graph/graph.h"
#include "verify/runner.h"
#include "verify/samples.h"

namespace ferry::verification {

struct NcnnCheck {
  std::filesystem::path param, bin;
  SampleSettings samples;
  Engine engine;
  std::optional<double> min_snr_db;
  /// The model whose values the blobs are named after, if it is not the one that is checked.
  const graph::Module* namesake = nullptr;
};

/// Fills in the report's comparison and first difference. `report.first.model` stands for the model
/// in messages. Damaged files are refused; a mismatch is reported, and so is a missing ncnn.
void check_ncnn(const graph::Module& model, const NcnnCheck& check, VerifyReport& report);

}  // namespace ferry::verification
