#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

#include "base/error_marks.h"
#include "ferry/error.h"

namespace ferry {

/// Throws an Error about the user's input, formatted as by fmt::format.
template <typename... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Throws an Error about a check or a run that failed on sound input.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...), Error::Kind::failed);
}

/// Throws an Error about a lack of disk space or memory.
template <typename... Args>
[[noreturn]] void run_out(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...), Error::Kind::no_resources);
}

/// Throws an Error about a fault in ferry itself.
template <typename... Args>
[[noreturn]] void fail_internally(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(std::string(internal_error_mark) + fmt::format(format, std::forward<Args>(args)...),
              Error::Kind::internal);
}

/// Whatever turns an Error into a verdict on the model, such as "differs" or "skipped", calls this
/// first.
inline void rethrow_if_ours(const Error& error) {
  if (error.kind() == Error::Kind::no_resources || error.kind() == Error::Kind::internal) {
    throw error;
  }
}

/// Calls `action`, and puts `subject`, such as a file's name, in front of any Error from it.
template <typename Action>
auto about(std::string_view subject, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", subject, error.what()), error.kind());
  }
}

}  // namespace ferry
