#include "targets/bundle/folder.h"

#include <algorithm>

#include "base/error.h"
#include "os/mapped_file.h"
#include "os/output.h"
#include "self_test/manifest.h"

namespace ferry::bundling {
namespace {

namespace fs = std::filesystem;

void check_replaceable(const fs::path& folder) {
  if (!fs::exists(folder)) return;
  const bool is_bundle = fs::exists(folder / Manifest::file_name);
  const Manifest earlier = is_bundle ? read_manifest(folder) : Manifest();
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder).generic_string();
    const bool is_folder = entry.is_directory() && !entry.is_symlink();
    if (is_folder || name == Manifest::file_name || earlier.files.contains(name)) continue;
    refuse("{}: holds {}, which is no part of a bundle; move that away, or name another folder",
           folder.string(), name);
  }
}

fs::path prepare_destination(const fs::path& given, const OutputWriter& writer) {
  fs::path folder = writable_folder(given);
  check_replaceable(given);
  if (!fs::exists(given)) return folder;
  for (const std::string& name : files_under(given)) writer.check_unprotected(given / name);
  return folder;
}

}  // namespace

std::vector<std::string> files_under(const fs::path& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file())
      names.push_back(entry.path().lexically_relative(folder).generic_string());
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

Draft::Draft(const fs::path& destination, const OutputWriter& writer)
    : destination_(prepare_destination(destination, writer)), staged_(destination_.parent_path()) {}

void Draft::publish() {
  check_replaceable(destination_);
  staged_.replace(destination_);
}

}  // namespace ferry::bundling
