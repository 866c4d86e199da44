#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

#include "base/ordered_work.h"

namespace ferry::passes {

/// Calls `action` with each number below `count`. An exception stops the work and is thrown here.
inline void in_parallel(std::size_t count, int threads,
                        const std::function<void(std::size_t)>& action) {
  OrderedWork<char>::run(
      {.count = count, .workers = std::min<std::size_t>(threads, count)},
      [&](std::size_t i, std::size_t) {
        action(i);
        return std::vector<char>(1);
      },
      [](char) {});
}

}  // namespace ferry::passes
