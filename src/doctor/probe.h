#pragma once

#include <string>

#include "os/isolate.h"

namespace ferry::doctor {

/// One of the three is set.
struct Answer {
  Words words;
  std::string error;  ///< What the question threw.
  std::string crash;  ///< How the process ended, if it died or hung.

  bool is_given() const { return error.empty() && crash.empty(); }
  const std::string& failure() const { return crash.empty() ? error : crash; }
};

/// Asks in a child process, so that no library under suspicion is ever loaded into this one.
Answer probe(const Question& question, const Words& arguments = {}, unsigned seconds = 30);

/// The lines that a program prints. None if it cannot be run.
Words output_of(const Words& command);

}  // namespace ferry::doctor
