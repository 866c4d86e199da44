#include "backends/ort/providers/libraries.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "backends/ort/providers/discovery.h"
#include "base/error.h"
#include "base/log.h"
#include "os/binary.h"
#include "os/shared_library.h"
#include "os/system.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

bool is_left_to_loader(const std::string& soname) {
  static constexpr auto stems = std::to_array<std::string_view>(
      {"ld-linux", "libc.", "libm.", "libdl.", "librt.", "libpthread.", "libutil.", "libstdc++.",
       "libgcc_s.", "libz.", "libonnxruntime", "onnxruntime"});
  return comes_with_windows(soname) || is_visual_cpp_runtime(soname) ||
         std::ranges::any_of(stems, [&](auto stem) { return soname.starts_with(stem); });
}

/// On Windows, CUDA 13 has its DLLs a folder deeper than CUDA 12.
void add_toolkit_folders(const fs::path& toolkit, Paths& folders) {
  if (toolkit.empty()) return;
  const auto names = is_windows() ? std::vector{"bin\\x64", "bin\\x86_64", "bin", "lib"}
                                  : std::vector{"lib64", "lib"};
  for (const char* name : names) folders.push_back(toolkit / name);
}

void add_pip_folders(const fs::path& packages, Paths& folders) {
  for (const fs::path& part : list_folder(packages / "nvidia")) add_toolkit_folders(part, folders);
  for (const char* part : {"tensorrt_libs", "torch/lib", "openvino/libs"}) {
    folders.push_back(packages / part);
  }
}

/// The major that it is linked to, or 0.
int cuda_of(const fs::path& library) try {
  const Binary binary = read_binary(library).value_or(Binary());
  for (const std::string& soname : binary.libraries) {
    if (stem_of(soname) == "cudart" || stem_of(soname) == "cublas") return major_of(soname);
  }
  return 0;
} catch (const Error&) {
  return 0;
}

/// Where NVIDIA's installers put things. cuDNN's makes a folder for each CUDA, and adds none to
/// PATH.
void add_installed_folders(const fs::path& provider_library, Paths& folders) {
  if (!is_windows()) {
    for (const fs::path& folder : list_folder(system_path("/usr/local"))) {
      if (folder.filename().string().starts_with("cuda")) add_toolkit_folders(folder, folders);
    }
    add_toolkit_folders(system_path("/usr/local/nvidia"), folders);  // GKE mounts the driver there.
    return;
  }
  const fs::path programs = system_path(variable("ProgramFiles"));
  const auto latest_first = [](const fs::path& folder) {
    Paths paths = list_folder(folder);
    std::ranges::reverse(paths);
    return paths;
  };
  for (const fs::path& toolkit : latest_first(programs / "NVIDIA GPU Computing Toolkit" / "CUDA"))
    add_toolkit_folders(toolkit, folders);
  for (const fs::path& cudnn : latest_first(programs / "NVIDIA" / "CUDNN")) {
    folders.push_back(cudnn / "bin");
    Paths builds = latest_first(cudnn / "bin");
    std::ranges::stable_partition(
        builds, [cuda = cuda_of(provider_library)](const fs::path& build) {
          return build.filename().string().starts_with(fmt::format("{}.", cuda));
        });
    for (const fs::path& build : builds) folders.insert(folders.end(), {build, build / "x64"});
  }
}

/// These open their other parts by name while they run. Windows would look for those only on PATH.
Paths parts_of(const NeededLibrary& library) {
  const std::string stem = stem_of(library.soname);
  if (!is_windows() || (stem != "cudnn" && stem != "nvrtc")) return {};
  Paths parts = list_folder(library.path.parent_path());
  std::erase_if(parts, [&](const fs::path& part) {
    const std::string name = part.filename().string();
    return !name.ends_with(".dll") ||
           !name.starts_with(stem == "cudnn" ? "cudnn_" : "nvrtc-builtins");
  });
  return parts;
}

Binary read_library(const fs::path& path) {
  if (!is_there(path)) refuse("{}: is a link to a file that is gone", path.string());
  std::optional<Binary> binary = read_binary(path);
  if (!binary) refuse("{}: is not a library", path.string());
  check_suits_this_machine(*binary, path);
  return *std::move(binary);
}

std::string problem_of(const fs::path& path) {
  try {
    read_library(path);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

Paths run_path_of(const Binary& binary, const fs::path& library) {
  Paths folders;
  for (std::string folder : binary.run_path) {
    for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(origin))
        folder.replace(0, origin.size(), library.parent_path().string());
    }
    folders.push_back(fs::path(folder).lexically_normal());
  }
  folders.push_back(library.parent_path());
  return folders;
}

}  // namespace

LibrarySearch::LibrarySearch(const fs::path& provider_library)
    : provider_library_(provider_library),
      first_folders_(folders_in_variable(library_path_variable())) {
  if (provider_library.parent_path().filename() == "capi") {
    add_pip_folders(provider_library.parent_path().parent_path().parent_path(), folders_);
  }
  for (const fs::path& packages : package_folders()) add_pip_folders(packages, folders_);
  std::ranges::copy(environment_library_folders(), std::back_inserter(folders_));
  for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CUDNN_HOME", "TENSORRT_HOME"}) {
    add_toolkit_folders(variable(name), folders_);
  }
  std::ranges::copy(system_library_folders(), std::back_inserter(folders_));
  add_installed_folders(provider_library, folders_);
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
  const Binary binary = read_library(library);
  const Paths run_path = run_path_of(binary, library);
  for (const std::string& soname : binary.libraries) add(soname, run_path, seen, needs);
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
  for (const NeededLibrary& library : libraries) {
    for (const fs::path& part : parts_of(library)) {
      try {
        load_library(part);
      } catch (const Error& error) {
        log::detail(error.what());  // Few models need every part.
      }
    }
  }
}

}  // namespace ferry
