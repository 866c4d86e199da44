// What differs from one system to the next in names and habits, for the code that must say so.
#pragma once

#include <string>
#include <string_view>

namespace ferry {

bool is_windows();

/// "x86_64", "aarch64" or "armv7".
constexpr std::string_view own_architecture() {
#ifdef __x86_64__
  return "x86_64";
#elif defined(__aarch64__)
  return "aarch64";
#elif defined(__arm__)
  return "armv7";
#else
  return "unknown";
#endif
}

/// "libonnxruntime.so" or "onnxruntime.dll" for "onnxruntime".
inline std::string library_file(std::string_view stem) {
  return is_windows() ? std::string(stem) + ".dll" : "lib" + std::string(stem) + ".so";
}

/// The variable that lists folders to find libraries in.
inline const char* library_path_variable() { return is_windows() ? "PATH" : "LD_LIBRARY_PATH"; }
inline const char* temporary_folder_variable() { return is_windows() ? "TMP" : "TMPDIR"; }
inline const char* usual_python() { return is_windows() ? "python" : "python3"; }

/// Empty if it is not set.
std::string variable(const char* name);

/// Sets an environment variable for libraries that are yet to load, unless the user has set it.
void set_default_variable(const char* name, const char* value);

int process_id();

/// The CPUs that this thread may run on. More workers than that would only take turns.
int allowed_cpus();

/// A pool's thread calls it first, with its number from 1.
void settle_worker(int number);

}  // namespace ferry
