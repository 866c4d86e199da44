#pragma once

#include <filesystem>

namespace ferry {

/// Loads a library for the rest of the process's life, and gives its handle. Its symbols stay
/// private to it. A bare file name is searched for as usual on Linux, and never on Windows,
/// whose System32 has an old onnxruntime.dll.
void* load_library(const std::filesystem::path& library);

/// The same for one that prints as it loads. That goes to stderr, since stdout holds results.
void load_talkative_library(const std::filesystem::path& library);

/// The same, giving one of its symbols: null if it has none of that name.
void* load_symbol(const std::filesystem::path& library, const char* name);

/// The file of a library that this process has loaded, by the name that others need it by.
std::filesystem::path loaded_library(const std::string& soname);

}  // namespace ferry
