// What it takes to replace a whole folder safely.
#pragma once

#include <filesystem>
#include <functional>

namespace ferry {

/// Gives each of two folders the other's name, in one step. False if the system cannot.
bool exchange_folders(const std::filesystem::path& first, const std::filesystem::path& second);

/// Whether this process may make files in the folder.
bool is_writable(const std::filesystem::path& folder);

/// A new hidden folder in `parent`, with the permissions that any new folder gets.
std::filesystem::path make_hidden_folder(const std::filesystem::path& parent);

/// Ctrl-C and other requests to stop that reach this thread wait until the action is done.
void without_interruption(const std::function<void()>& action);

}  // namespace ferry
