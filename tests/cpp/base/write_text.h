#pragma once

#include "os/output.h"

namespace ferry {

inline void write_text(const std::filesystem::path& path, std::string_view text) {
  std::filesystem::create_directories(path.parent_path());
  write_file(path, {as_bytes(text)});
}

}  // namespace ferry
