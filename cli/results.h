// A result that does not reach stdout is a failure.
#pragma once

#include <cerrno>
#include <cstdio>
#include <string>
#include <system_error>

#include "base/error.h"

namespace ferry::cli {

inline std::string unwritten_results(std::error_code error) {
  return "the results cannot be written: " + error.message();
}

inline void flush_results() {
  errno = EIO;  // Stays, if the write that failed was an earlier one.
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return;
  run_out("{}", unwritten_results({errno, std::generic_category()}));
}

}  // namespace ferry::cli
