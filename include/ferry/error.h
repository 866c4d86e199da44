#pragma once

#include <stdexcept>
#include <string>

namespace ferry {

/// Everything that ferry throws. The message names the file or node, what was found, what was
/// expected, and what to do.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    bad_input,  ///< Wrong usage, or a file that cannot be read. The command line exits with 2.
    failed,     ///< The input was sound, but a check or a run failed. It exits with 1.
    // These two say nothing of the model or the input. The command line exits with 1.
    no_resources,  ///< The disk or the memory is full.
    internal,      ///< A fault in ferry.
  };

  explicit Error(const std::string& message, Kind kind = Kind::bad_input)
      : std::runtime_error(message), kind_(kind) {}

  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace ferry
