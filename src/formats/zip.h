// As much of the ZIP format as .npz files use: stored and deflated members, with ZIP64.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "os/file.h"
#include "os/output.h"

namespace ferry {

/// Visits each member once its checksum has passed. The contents last for that call.
void read_zip(Bytes archive,
              const std::function<void(const std::string& name, Bytes contents)>& visit);

struct ZipMember {
  std::string name;
  std::vector<Bytes> parts;
};

/// Writes the members uncompressed.
void write_zip(const std::filesystem::path& path, const std::vector<ZipMember>& members,
               const OutputWriter& writer);

}  // namespace ferry
