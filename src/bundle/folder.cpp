#include "bundle/folder.h"

#include <algorithm>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/swap.h"
#include "runtime/self_test/manifest.h"

namespace ferry::bundling {
namespace {

namespace fs = std::filesystem;

void check_replaceable(const fs::path& folder) {
  if (!fs::exists(folder)) return;
  if (!fs::is_directory(folder)) refuse("{}: is a file; name a folder to write", folder.string());
  const bool is_bundle = fs::exists(folder / Manifest::file_name);
  const Manifest earlier = is_bundle ? read_manifest(folder) : Manifest();
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder);
    const bool is_folder = entry.is_directory() && !entry.is_symlink();
    if (is_folder || name == Manifest::file_name || earlier.files.contains(name)) continue;
    refuse("{}: holds {}, which is no part of a bundle; move that away, or name another folder",
           folder.string(), name);
  }
}

fs::path prepare_destination(const fs::path& given) {
  if (given.empty()) refuse("name the folder to write");
  check_replaceable(given);
  fs::path folder = fs::weakly_canonical(fs::absolute(given));
  if (!folder.has_filename()) folder = folder.parent_path();
  fs::create_directories(folder.parent_path());
  return folder;
}

}  // namespace

std::vector<std::string> files_under(const fs::path& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) names.push_back(entry.path().lexically_relative(folder));
  }
  std::ranges::sort(names);
  return names;
}

void copy_contents(const fs::path& from, const fs::path& to) {
  const MappedFile source(from);
  fs::create_directories(to.parent_path());
  write_file(to, {source.bytes()});
}

void make_executable(const fs::path& file) {
  using enum fs::perms;
  fs::permissions(file, owner_exec | group_exec | others_exec, fs::perm_options::add);
}

Draft::Draft(const fs::path& destination)
    : destination_(prepare_destination(destination)),
      workplace_(destination_.parent_path()),
      path_(workplace_.path() / "new") {
  fs::create_directory(path_);
}

void Draft::publish() {
  check_replaceable(destination_);
  if (fs::exists(destination_) && exchange_folders(path_, destination_)) return;
  const fs::path earlier = workplace_.path() / "earlier";
  if (fs::exists(destination_)) fs::rename(destination_, earlier);
  try {
    fs::rename(path_, destination_);
  } catch (const fs::filesystem_error&) {
    if (fs::exists(earlier)) fs::rename(earlier, destination_);
    throw;
  }
}

}  // namespace ferry::bundling
