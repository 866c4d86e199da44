// Finds the user's ONNX Runtimes and plugins by looking at folders. It loads and starts nothing.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace ferry {

/// Names the Python that this program belongs to. Call it before any model is loaded.
void use_python(const std::filesystem::path& interpreter);

/// FERRY_PYTHON, else the one above, else the one on PATH. Empty if there is none.
std::filesystem::path python_in_use();

/// The site-packages folders of that Python and of the active environments, and PYTHONPATH.
std::vector<std::filesystem::path> package_folders();

/// The `lib` folders of those environments, where conda puts libraries.
std::vector<std::filesystem::path> environment_library_folders();

/// Every library of ONNX Runtime that there is, the default first.
std::vector<std::filesystem::path> find_ort_libraries();

/// System32 has an old one for Windows' own use, with an old DirectML. ferry never chooses it.
bool is_part_of_windows(const std::filesystem::path& ort);

/// The first of those with this provider's library beside it, or an empty path. FERRY_ORT_LIBRARY
/// rules out all others.
std::filesystem::path find_ort_with(const std::string& provider_library);

/// The plugin in a package such as "onnxruntime_ep_openvino", or an empty path.
std::filesystem::path find_plugin_in(const std::string& package);

/// The packages named onnxruntime_ep_NAME that hold a plugin, by NAME.
std::map<std::string, std::filesystem::path> find_plugin_packages();

/// Drops the paths that do not exist, and those that lead to the same place as an earlier one.
std::vector<std::filesystem::path> distinct(const std::vector<std::filesystem::path>& paths);

}  // namespace ferry
