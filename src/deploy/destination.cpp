#include "deploy/destination.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "os/file.h"
#include "os/interrupt.h"
#include "os/mapped_file.h"
#include "os/open_file.h"
#include "os/output.h"
#include "os/paths.h"
#include "os/platform.h"
#include "os/swap.h"

namespace ferry::deployment {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view list_name = ".ferry-deploy";
constexpr std::string_view list_heading = "ferry deploy file list, version 1";

/// FNV-1a. It detects edits, and is not cryptographic.
std::string hash_of(Bytes bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const std::uint8_t byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

fs::file_status status_of(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored);
}

/// Whether the path stays inside the folder: no "..", no root, and no symlinked directory.
bool is_plainly_inside(const fs::path& folder, const fs::path& file) {
  fs::path place = folder;
  for (const fs::path& part : file) {
    if (part == ".." || part.has_root_path() || !is_directory(status_of(place))) return false;
    place /= part;
  }
  return true;
}

}  // namespace

Destination::Destination(const fs::path& folder)
    : name_(folder.string()), path_(writable_folder(folder)) {
  if (!exists(status_of(path_ / list_name))) return;

  std::istringstream list{std::string(as_text(read_file(path_ / list_name)))};
  std::string line;
  if (!std::getline(list, line) || line != list_heading) {
    refuse("{}: its {} is damaged, or is from a later ferry; name a new folder", name_, list_name);
  }
  for (std::string hash; std::getline(list, hash, ' ') && std::getline(list, line);) {
    if (is_plainly_inside(path_, line) && is_regular_file(status_of(path_ / line))) {
      earlier_[line] = hash;
    }
  }
}

void Destination::check_room_for(const fs::path& file) const {
  fs::path place;
  for (const fs::path& part : file) {
    const fs::file_status status = status_of(path_ / (place /= part));
    if (exists(status) &&
        !(place == file ? earlier_.contains(file.generic_string()) : is_directory(status))) {
      refuse(
          "{}: was not written by ferry deploy, which would replace it; move it, or name "
          "another folder",
          (name_ / place).string());
    }
  }
}

void Destination::check_unprotected(const OutputWriter& writer) const {
  for (const auto& [file, hash] : earlier_) writer.check_unprotected(fs::path(name_) / file);
}

bool Destination::is_edited(const std::string& file) const {
  const auto found = earlier_.find(file);
  return found != earlier_.end() && is_regular_file(status_of(path_ / file)) &&
         hash_of(read_file(path_ / file)) != found->second;
}

bool Destination::holds_only_our_files() const {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path_)) {
    const std::string name = entry.path().lexically_relative(path_).generic_string();
    const auto next = earlier_.lower_bound(name + "/");
    const bool holds_ours = next != earlier_.end() && next->first.starts_with(name + "/");
    if (!holds_ours && !earlier_.contains(name) && name != list_name) return false;
  }
  return true;
}

/// Not if it holds the working directory: the user's shell would be left in the deleted folder.
bool Destination::can_be_exchanged() const {
  std::error_code ignored;
  const std::string here = (fs::current_path(ignored) / "").string();
  return !is_windows() && !earlier_.empty() && !here.starts_with((path_ / "").string()) &&
         is_writable(path_.parent_path()) && holds_only_our_files();
}

void Destination::move_each(const fs::path& staged, const Hashes& files,
                            const std::vector<std::string>& spared) const {
  // The list goes first, so that no file of ours is ever there without being in it.
  replace_file((staged / list_name).string(), (path_ / list_name).string());
  for (const auto& [file, hash] : files) {
    if (std::ranges::count(spared, file) > 0) continue;
    fs::create_directories((path_ / file).parent_path());
    try {
      replace_file((staged / file).string(), (path_ / file).string());
    } catch (const std::system_error& error) {
      fail_to_write(fs::path(name_) / file, error.code());
    }
  }
  for (const auto& [file, hash] : earlier_) {
    if (files.contains(file)) continue;
    std::error_code not_empty;
    for (fs::path place = file; !place.empty() && fs::remove(path_ / place, not_empty);) {
      place = place.parent_path();
    }
  }
}

void Destination::publish(const fs::path& made, const std::vector<std::string>& spared) const {
  const auto stage = [&](const fs::path& staged) {
    Hashes files;
    std::string list = fmt::format("{}\n", list_heading);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(made)) {
      if (entry.is_directory()) continue;
      const std::string file = entry.path().lexically_relative(made).generic_string();
      check_room_for(file);
      const MappedFile content(entry.path());
      fs::create_directories((staged / file).parent_path());
      write_file(staged / file, {content.bytes()});
      std::error_code ignored;  // Some file systems have no permissions.
      fs::permissions(staged / file, entry.status().permissions(), ignored);
      const bool is_spared = std::ranges::count(spared, file) > 0;
      files[file] = is_spared ? earlier_.at(file) : hash_of(content.bytes());
      list += fmt::format("{} {}\n", files[file], file);
    }
    write_file(staged / list_name, {as_bytes(list)});
    return files;
  };

  try {
    without_interruption([&] {
      if (!exists(status_of(path_))) {
        const StagedFolder staging(path_.parent_path());
        stage(staging.path());
        return fs::rename(staging.path(), path_);
      }
      if (spared.empty() && can_be_exchanged()) {
        const StagedFolder staging(path_.parent_path());
        stage(staging.path());
        if (holds_only_our_files() && staging.exchange_with(path_)) return;
      }
      const StagedFolder staging(path_);
      const Hashes files = stage(staging.path());
      staging.take_permissions_from(path_);
      move_each(staging.path(), files, spared);
    });
  } catch (const std::system_error& error) {
    fail_to_write(name_, error.code());
  }
}

}  // namespace ferry::deployment
