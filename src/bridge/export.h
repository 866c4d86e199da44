#pragma once

#include <string>
#include <vector>

#include "ferry/recipe.h"

namespace ferry {

/// The arguments of Python's `ferry.export`; see docs/export.md. What is empty or 0 is not given.
struct ExportRequest {
  std::string source;
  std::string output;
  std::string checkpoint;
  std::string weights;
  std::string transform;
  int depth = 0;
  std::string labels;
  std::vector<std::string> label_tables;  ///< Of each image's class, as a proof of the task.
  std::string recipe;
  Meaning meaning;
  int opset = 0;
  std::vector<std::string> shapes;
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  bool keep_initializers_as_inputs = false;
  std::vector<std::string> data;
};

/// Python's `ferry.ExportReport`, ready to print.
struct ExportReport {
  std::string text;
  std::string json;
  std::vector<std::string> warnings;
};

/// Exports a PyTorch model and checks it. If that fails, it throws and nothing is written.
ExportReport export_model(const ExportRequest& request);

}  // namespace ferry
