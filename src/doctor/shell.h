// Commands in the words of the user's shell, which on Windows is taken to be PowerShell.
#pragma once

#include <filesystem>
#include <string>

namespace ferry::doctor {

/// Quoted, if it needs to be.
std::string shell_word(const std::string& word);

/// The same, as the first word of a command.
std::string shell_program(const std::filesystem::path& program);

/// `value` is in the shell's words already.
std::string set(const std::string& name, const std::string& value);
std::string unset(const std::string& name);

std::string put_on_library_path(const std::filesystem::path& folder);

/// Sets FERRY_ORT_LIBRARY to a path that the user is to fill in.
std::string choose_ort();

}  // namespace ferry::doctor
