#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ferry/error.h"

namespace ferry {

using Words = std::vector<std::string>;

/// The process that was asked died or hung.
struct LostProcess : Error {
  explicit LostProcess(const std::string& how)
      : Error("the process that tried it " + how, Kind::failed) {}
};

/// A function that is called in another process, so that the libraries that it loads, the memory
/// that it takes and its crash are its own. On Windows that is a new run of this program, which
/// finds the question by name: define each at namespace scope, and pass it all that it needs.
class Question {
 public:
  using Function = Words (*)(const Words& arguments);

  Question(const char* name, Function function) noexcept
      : name_(name), function_(function), earlier_(latest) {
    latest = this;
  }
  Question(const Question&) = delete;
  Question& operator=(const Question&) = delete;
  ~Question() = default;

  /// Up to 64 KiB of text. Its Error, or a LostProcess, is thrown here. With a limit of `seconds`,
  /// what libraries print there is discarded too. No other thread may be at work.
  Words ask(const Words& arguments = {}, unsigned seconds = 0) const;

  /// A program that asks calls this first. It returns unless the program was started to answer.
  static void answer_if_asked(const Words& command_line);

 private:
  static inline const Question* latest = nullptr;

  [[maybe_unused]] std::string_view name_;
  Function function_;
  [[maybe_unused]] const Question* earlier_;
};

}  // namespace ferry
