// Runs a model over many files, keeping every core busy in bounded memory.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "ferry/options.h"
#include "model/pipeline/input_files.h"
#include "os/output.h"
#include "tasks/answer.h"

namespace ferry {

struct RunSettings {
  AnswerOptions answer;  ///< With no recipe, a `top` or a `threshold` asks for classes.
  int batch = 0;         ///< Images in one run of the model. 0 leaves it to ferry.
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

/// Reports each input in order, one at a time, from any thread. A fault of one input goes in its
/// result. One that all would share, such as an unreadable model or a missing recipe, is thrown.
void run_files(const std::filesystem::path& model, const Options& options,
               const std::vector<InputFile>& inputs, const RunSettings& settings,
               const std::function<void(const RunResult&)>& report);

}  // namespace ferry
