// What optimize, quantize and prune have in common.
#pragma once

#include <string>

#include "accuracy_flags.h"

namespace ferry::cli {

template <typename Options>
struct StepArguments {
  std::string input;
  std::string output;
  bool json = false;
  AccuracyArguments accuracy;
  Options options;

  Options chosen() const {
    Options result = options;
    result.accuracy = accuracy.chosen();
    return result;
  }
};

/// Those that follow the step's own in --help.
template <typename Options>
void add_step_flags(Command& command, StepArguments<Options>& arguments) {
  add_accuracy_flags(command, arguments.accuracy);
  flags::shape(command, arguments.options.shapes);
  flags::force(command, arguments.options.force);
  flags::provider(command, arguments.options.provider);
  flags::threads(command, arguments.options.threads);
  flags::json(command, arguments.json);
}

}  // namespace ferry::cli
