// What the runs over files, texts and frames are asked for, and what they report.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "os/output.h"
#include "tasks/answer.h"

namespace ferry {

struct RunSettings {
  AnswerOptions answer;  ///< With no recipe, a `top` or a `threshold` asks for classes.
  int batch = 0;         ///< Images or texts in one run of the model. 0 leaves it to ferry.
  bool raw = false;      ///< Give the outputs as they are, whatever the recipe's task.
  std::filesystem::path save_folder;  ///< For images with what was found, or else the outputs.
  OutputWriter writer;                ///< Protects the files that the options were read from.
};

struct OutputSummary {
  std::string name;
  ElementType type = ElementType::float32;
  Shape shape;
  double least = 0, mean = 0, most = 0;  ///< NaN if there are no elements, or if one is NaN.
  std::vector<double> values;            ///< All of them if they are few, and otherwise none.
};

struct RunResult {
  std::string input;
  std::string error;                   ///< If it is not empty, the rest is.
  std::vector<Answer> answers;         ///< One for an image, or for each row of an array.
  std::vector<OutputSummary> outputs;  ///< For arrays, and for an image that has no answer.
  std::string saved;
};

using Reporter = std::function<void(const RunResult&)>;

/// Whatever goes wrong in `action` costs this one input.
void attempt(RunResult& result, const std::function<void()>& action);

std::vector<OutputSummary> summarize(const ModelHeader& header, const Tensors& outputs);

}  // namespace ferry
