#include "backends/ort/providers/libraries.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "backends/ort/providers/discovery.h"
#include "base/error.h"
#include "base/log.h"
#include "os/elf.h"
#include "os/shared_library.h"
#include "os/system.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

bool is_left_to_loader(const std::string& soname) {
  static constexpr auto stems = std::to_array<std::string_view>(
      {"ld-linux", "libc.", "libm.", "libdl.", "librt.", "libpthread.", "libutil.", "libstdc++.",
       "libgcc_s.", "libz.", "libonnxruntime"});
  return std::ranges::any_of(stems, [&](auto stem) { return soname.starts_with(stem); });
}

void add_pip_folders(const fs::path& packages, Paths& folders) {
  for (const fs::path& part : list_folder(packages / "nvidia")) folders.push_back(part / "lib");
  for (const char* part : {"tensorrt_libs", "torch/lib", "openvino/libs"}) {
    folders.push_back(packages / part);
  }
}

void add_toolkit_folders(const fs::path& toolkit, Paths& folders) {
  if (toolkit.empty()) return;
  for (const char* lib : {"lib64", "lib"}) folders.push_back(toolkit / lib);
}

ElfFile read_library(const fs::path& path) {
  if (!is_there(path)) refuse("{}: is a link to a file that is gone", path.string());
  std::optional<ElfFile> elf = read_elf(path);
  if (!elf) refuse("{}: is not a library", path.string());
  if (elf->architecture != own_architecture()) {
    refuse("{}: is built for {}, and this machine is {}", path.string(), elf->architecture,
           own_architecture());
  }
  return *std::move(elf);
}

std::string problem_of(const fs::path& path) {
  try {
    read_library(path);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

Paths run_path_of(const ElfFile& elf, const fs::path& library) {
  Paths folders;
  for (std::string folder : elf.run_path) {
    for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(origin)) folder.replace(0, origin.size(), library.parent_path());
    }
    folders.push_back(fs::path(folder).lexically_normal());
  }
  folders.push_back(library.parent_path());
  return folders;
}

}  // namespace

LibrarySearch::LibrarySearch(const fs::path& provider_library)
    : provider_library_(provider_library), first_folders_(folders_in_variable("LD_LIBRARY_PATH")) {
  if (provider_library.parent_path().filename() == "capi") {
    add_pip_folders(provider_library.parent_path().parent_path().parent_path(), folders_);
  }
  for (const fs::path& packages : package_folders()) add_pip_folders(packages, folders_);
  std::ranges::copy(environment_library_folders(), std::back_inserter(folders_));
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CUDNN_HOME", "TENSORRT_HOME"}) {
    add_toolkit_folders(variable(name), folders_);
  }
  std::ranges::copy(system_library_folders(), std::back_inserter(folders_));
  for (const fs::path& folder : list_folder(system_path("/usr/local"))) {
    if (folder.filename().string().starts_with("cuda")) add_toolkit_folders(folder, folders_);
  }
  folders_ = distinct(folders_);
}

NeededLibrary LibrarySearch::find(const std::string& soname) const { return find(soname, {}); }

NeededLibrary LibrarySearch::find(const std::string& soname, Paths run_path) const {
  // A process holds one library per soname, so a copy that PyTorch has loaded wins.
  Paths copies = {loaded_library(soname)};
  NeededLibrary broken{soname};
  for (const Paths* folders : {&first_folders_, &std::as_const(run_path), &folders_}) {
    for (const fs::path& folder : *folders) {
      const fs::path path = folder / soname;
      if (std::error_code ignored; !exists(symlink_status(path, ignored))) continue;
      const std::string problem = problem_of(path);
      if (problem.empty()) {
        copies.push_back(path);
      } else if (broken.path.empty()) {
        broken = {soname, path, problem};
      }
    }
  }
  copies = distinct(copies);
  if (copies.empty()) return broken;
  return {soname, copies.front(), "", Paths(copies.begin() + 1, copies.end())};
}

std::vector<NeededLibrary> LibrarySearch::needs(const std::vector<std::string>& more) const {
  std::vector<std::string> seen;
  std::vector<NeededLibrary> needs;
  add_needs(provider_library_, seen, needs);
  for (const std::string& soname : more)
    add(soname, {provider_library_.parent_path()}, seen, needs);
  return needs;
}

void LibrarySearch::add_needs(const fs::path& library, std::vector<std::string>& seen,
                              std::vector<NeededLibrary>& needs) const {
  const ElfFile elf = read_library(library);
  const Paths run_path = run_path_of(elf, library);
  for (const std::string& soname : elf.libraries) add(soname, run_path, seen, needs);
}

void LibrarySearch::add(const std::string& soname, const Paths& run_path,
                        std::vector<std::string>& seen, std::vector<NeededLibrary>& needs) const {
  if (is_left_to_loader(soname) || std::ranges::count(seen, soname) > 0) return;
  seen.push_back(soname);
  NeededLibrary library = find(soname, run_path);
  if (library.is_usable() && loaded_library(soname).empty()) add_needs(library.path, seen, needs);
  needs.push_back(std::move(library));
}

void load_libraries(const std::vector<NeededLibrary>& libraries) {
  std::vector<std::string> missing;
  std::vector<std::string> problems;
  for (const NeededLibrary& library : libraries) {
    if (library.path.empty()) missing.push_back(library.soname);
    if (!library.problem.empty()) problems.push_back(library.problem);
  }
  if (!missing.empty()) {
    problems.insert(problems.begin(), fmt::format("{} {} missing", fmt::join(missing, ", "),
                                                  missing.size() == 1 ? "is" : "are"));
  }
  if (!problems.empty()) refuse("{}", fmt::join(problems, "; "));
  for (const NeededLibrary& library : libraries) {
    if (!loaded_library(library.soname).empty()) continue;
    log::detail("loading " + library.path.string());
    load_library(library.path);
  }
}

int major_of(const std::string& soname) {
  const std::size_t suffix = soname.find(".so.");
  if (suffix == std::string::npos) return 0;
  return static_cast<int>(std::strtol(soname.c_str() + suffix + 4, nullptr, 10));
}

}  // namespace ferry
