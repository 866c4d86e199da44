#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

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
