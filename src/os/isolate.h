#pragma once

#include <cstddef>
#include <cstring>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

namespace ferry {

/// Forks, has the child fill `size` bytes, and copies them to `result`.
void run_in_fork(const std::function<void(void*)>& fill, void* result, std::size_t size);

/// Calls `action` in a copy of this process, so that the libraries that it loads and the memory
/// that it takes are its own. Its Error, or its crash, is thrown here. No other thread may be at
/// work.
template <typename Action>
auto run_isolated(Action action) {
  using Result = std::invoke_result_t<Action>;
  static_assert(std::is_trivially_copyable_v<Result>);
  Result result{};
  const auto fill = [&](void* destination) {
    const Result value = action();
    std::memcpy(destination, &value, sizeof value);
  };
  run_in_fork(fill, &result, sizeof result);
  return result;
}

/// The same for a result of up to 64 KiB of text.
std::vector<std::string> run_isolated_for_words(
    const std::function<std::vector<std::string>()>& action);

/// For the action: it ends the child after this long, and discards what libraries print there.
void confine_child(unsigned seconds);

}  // namespace ferry
