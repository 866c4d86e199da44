#include "backends/ort/providers/discovery.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "backends/ort/ort.h"
#include "os/file.h"
#include "os/system.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

fs::path own_python;

void append(Paths& paths, const Paths& more) {
  paths.insert(paths.end(), more.begin(), more.end());
}

fs::path prefix_of(const fs::path& interpreter) {
  // On Windows, only a virtual environment's is in a folder of its own.
  if (is_windows() && interpreter.parent_path().filename() != "Scripts")
    return interpreter.parent_path();
  fs::path top = interpreter.parent_path().parent_path();
  if (interpreter.parent_path().filename() != "shims") return top;
  // pyenv's shim is a script that starts the version that is chosen.
  std::vector<std::string> versions = read_lines(top / "version");
  if (!variable("PYENV_VERSION").empty()) versions = {variable("PYENV_VERSION")};
  return versions.empty() ? top : top / "versions" / versions.front();
}

Paths environments() {
  return distinct({prefix_of(python_in_use()), variable("VIRTUAL_ENV"), variable("CONDA_PREFIX"),
                   prefix_of(find_program(usual_python()))});
}

/// Asking for each version is quicker than listing a folder of thousands of libraries.
void add_package_folders(const fs::path& prefix, Paths& folders) {
  if (is_windows()) return folders.push_back(prefix / "Lib" / "site-packages");
  constexpr int newest_python = 20;
  constexpr int oldest_python = 8;
  for (const char* lib : {"lib", "lib64", "local/lib"}) {
    for (int minor = newest_python; minor >= oldest_python; --minor) {
      const fs::path python = prefix / lib / fmt::format("python3.{}", minor);
      if (is_there(python)) append(folders, {python / "site-packages", python / "dist-packages"});
    }
  }
}

fs::path first_file(const fs::path& folder, bool (*is_wanted)(const std::string&)) {
  for (const fs::path& file : list_folder(folder)) {
    if (is_wanted(file.filename().string())) return file;
  }
  return {};
}

fs::path plugin_in(const fs::path& package) {
  return first_file(package, [](const std::string& name) {
    const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
    return name.ends_with(is_windows() ? ".dll" : ".so") && (has("providers_") || has("_ep")) &&
           !has("_shared");
  });
}

}  // namespace

void use_python(const fs::path& interpreter) { own_python = interpreter; }

fs::path python_in_use() {
  const fs::path chosen = variable("FERRY_PYTHON");
  if (!chosen.empty()) return find_program(chosen);
  return find_program(own_python.empty() ? usual_python() : own_python);
}

Paths distinct(const Paths& paths) {
  Paths kept;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    if (is_there(path) && seen.insert(real_path(path)).second) kept.push_back(path);
  }
  return kept;
}

Paths package_folders() {
  Paths folders = folders_in_variable("PYTHONPATH");
  // A ferry that pip installed lies among the other packages.
  for (fs::path up = library_folder(); up.has_relative_path(); up = up.parent_path()) {
    if (up.filename().string().ends_with("-packages")) folders.push_back(up);
  }
  for (const fs::path& prefix : environments()) add_package_folders(prefix, folders);
  if (!variable("PYTHONNOUSERSITE").empty()) return distinct(folders);
  if (const fs::path roaming = variable("APPDATA"); is_windows() && !roaming.empty()) {
    for (const fs::path& python : list_folder(roaming / "Python"))
      folders.push_back(python / "site-packages");
  } else if (const fs::path home = variable("HOME"); !home.empty()) {
    add_package_folders(home / ".local", folders);
  }
  return distinct(folders);
}

Paths environment_library_folders() {
  Paths folders;
  for (const fs::path& prefix : environments()) {
    if (is_there(prefix / "conda-meta"))
      folders.push_back(prefix / (is_windows() ? "Library\\bin" : "lib"));
  }
  return folders;
}

Paths find_ort_libraries() {
  Paths libraries = {default_ort_path()};
  for (const fs::path& packages : package_folders()) {
    libraries.push_back(first_file(packages / "onnxruntime" / "capi", [](const std::string& name) {
      return name.starts_with(library_file("onnxruntime"));
    }));
  }
  Paths folders = folders_in_variable(library_path_variable());
  append(folders, environment_library_folders());
  append(folders, system_library_folders());
  for (const fs::path& folder : folders) {
    append(libraries, {folder / "libonnxruntime.so.1", folder / library_file("onnxruntime")});
  }
  return distinct(libraries);
}

bool is_part_of_windows(const fs::path& ort) {
  return is_windows() &&
         real_path(ort.parent_path()) == real_path(system_library_folders().front());
}

fs::path find_ort_with(const std::string& provider_library) {
  const bool is_chosen = !variable("FERRY_ORT_LIBRARY").empty();
  for (const fs::path& library : is_chosen ? Paths{default_ort_path()} : find_ort_libraries()) {
    if (!is_chosen && is_part_of_windows(library)) continue;
    // ORT looks beside the path that it was loaded by.
    for (const fs::path& path : {library, real_path(library)}) {
      if (is_there(path.parent_path() / provider_library)) return path;
    }
  }
  return {};
}

fs::path find_plugin_in(const std::string& package) {
  // A bundle has it beside its ONNX Runtime.
  if (fs::path own = plugin_in(default_ort_path().parent_path() / package); !own.empty())
    return own;
  for (const fs::path& packages : package_folders()) {
    if (fs::path plugin = plugin_in(packages / package); !plugin.empty()) return plugin;
  }
  return {};
}

std::map<std::string, fs::path> find_plugin_packages() {
  constexpr std::string_view prefix = "onnxruntime_ep_";
  std::map<std::string, fs::path> plugins;
  for (const fs::path& packages : package_folders()) {
    for (const fs::path& package : list_folder(packages)) {
      const std::string name = package.filename().string();
      if (!name.starts_with(prefix) || package.has_extension()) continue;
      const fs::path plugin = plugin_in(package);
      if (!plugin.empty()) plugins.emplace(name.substr(prefix.size()), plugin);
    }
  }
  return plugins;
}

}  // namespace ferry
