// The flags of every command that trades accuracy for speed.
#pragma once

#include <string>

#include "ferry/accuracy.h"
#include "flags.h"

namespace ferry::cli {

struct AccuracyArguments {
  AccuracyOptions options;
  std::string recipe;
  flags::MeaningWords meaning;

  /// The options, with the recipe read.
  AccuracyOptions chosen() const {
    AccuracyOptions result = options;
    if (!recipe.empty()) result.recipe = Recipe::load(recipe);
    result.meaning = meaning.chosen();
    return result;
  }
};

inline void add_accuracy_flags(Command& command, AccuracyArguments& arguments) {
  AccuracyOptions& options = arguments.options;
  flags::data(command, options.data);
  command.add("--test-data", options.test_data, "PATH",
              "Samples to judge accuracy on (a part of --data, held out)");
  command.add("--labels", options.labels, "FILE",
              "The class names in class order, or a CSV of each picture's class, or each in turn");
  flags::recipe(command, arguments.recipe);
  flags::meaning(command, arguments.meaning);
  flags::max_drop(command, options.max_drop);
  command.add("--max-error", options.max_error, "X",
              "For the task regress: the most that a value may move, in its own units");
}

}  // namespace ferry::cli
