// Windows puts each 64 processors in a group, and rates each core's speed.
#pragma once

#include <cstddef>
#include <vector>

namespace ferry::win32 {

struct Processor {
  int group = 0;
  int efficiency_class = 0;  ///< The higher, the faster.
  bool is_second_thread = false;
};

/// Those that this process may use.
std::vector<Processor> usable_processors();

/// In the order in which threads should take them: the fastest cores, one thread each at first.
std::vector<Processor> in_order_of_use(std::vector<Processor> processors);

/// One for each core of the fastest class, since a layer is as slow as its slowest thread.
int threads_for(const std::vector<Processor>& processors);

std::size_t l2_bytes_of_first_core();

}  // namespace ferry::win32
