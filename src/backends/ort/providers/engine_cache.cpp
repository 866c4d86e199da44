#include "backends/ort/providers/engine_cache.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "base/log.h"
#include "os/mapped_file.h"
#include "os/output.h"
#include "os/paths.h"
#include "os/system.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

constexpr const char* list_name = ".checksums";

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files = list_folder(folder);
  std::erase_if(files,
                [](const fs::path& file) { return file.filename().string().starts_with('.'); });
  return files;
}

/// The file's line in the list. Empty if it cannot be read.
std::string entry_for(const fs::path& file) {
  try {
    return fmt::format("{} {}", digest(MappedFile(file).bytes()), file.filename().string());
  } catch (const Error&) {
    return "";
  }
}

void remove_files(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::path& file : files_in(folder)) fs::remove(file, ignored);
}

void remove_unlisted(const fs::path& folder) {
  const std::vector<std::string> list = read_lines(folder / list_name);
  for (const fs::path& file : files_in(folder)) {
    if (std::ranges::count(list, entry_for(file)) > 0) continue;
    log::warning(
        fmt::format("{}: is damaged or unfinished, and will be built again", file.string()));
    // An engine is of no use without the profile beside it.
    return remove_files(folder);
  }
}

void write_list(const fs::path& folder) {
  std::error_code ignored;
  const auto listed_at = fs::last_write_time(folder / list_name, ignored);
  const std::vector<fs::path> files = files_in(folder);
  const auto is_new = [&](const fs::path& file) {
    return last_write_time(file, ignored) >= listed_at;
  };
  if (std::ranges::none_of(files, is_new)) return;
  std::string list;
  for (const fs::path& file : files) list += entry_for(file) + '\n';
  write_file(folder / list_name, {as_bytes(list)});
}

}  // namespace

EngineCache::Turn::Turn(const EngineCache& cache) : cache_(cache) {
  try {
    lock_.emplace((cache.timings_ / ".lock").string(), OpenFile::Use::lock).lock();
  } catch (const std::system_error& error) {
    // A cache that is mounted read-only needs no lock.
    log::detail(
        fmt::format("{}: is not locked: {}", cache.timings_.string(), error.code().message()));
  }
}

EngineCache::Turn::~Turn() {
  if (std::uncaught_exceptions() > exceptions_) return;
  try {
    write_list(cache_.engines_);
    write_list(cache_.timings_);
  } catch (const std::exception& error) {
    log::warning(error.what());
  }
}

EngineCache::EngineCache(const fs::path& root, const std::string& key, const std::string& settings)
    : engines_(absolute_path(root) / digest(as_bytes(key)) / digest(as_bytes(settings))),
      timings_(engines_.parent_path() / "timing") {
  for (const fs::path& folder : {engines_, timings_}) {
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) refuse("{}: cannot be made: {}", folder.string(), error.message());
  }
  first_turn_.emplace(*this);
  remove_unlisted(engines_);
  remove_unlisted(timings_);
}

bool EngineCache::is_empty() const { return files_in(engines_).empty(); }

void EngineCache::discard() const {
  log::warning(
      fmt::format("{}: the provider cannot read what it compiled, which will be built again",
                  engines_.string()));
  remove_files(engines_);
  remove_files(timings_);
}

fs::path cache_root() {
  if (fs::path chosen = variable("FERRY_CACHE_DIR"); !chosen.empty()) return chosen;
  return cache_folder() / "ferry";
}

std::string digest(Bytes bytes) {
  return fmt::format("{:016x}", std::hash<std::string_view>()(as_text(bytes)));
}

}  // namespace ferry
