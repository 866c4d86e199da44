#pragma once

#include <filesystem>

namespace ferry {

/// Loads a library for the rest of the process's life, and gives its handle. Its symbols stay
/// private to it. A bare file name is searched for as usual.
void* load_library(const std::filesystem::path& library);

/// The same, giving one of its symbols: null if it has none of that name.
void* load_symbol(const std::filesystem::path& library, const char* name);

/// Sets an environment variable for libraries that are yet to load, unless the user has set it.
void set_default_variable(const char* name, const char* value);

}  // namespace ferry
