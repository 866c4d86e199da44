// What std::filesystem does rightly only on Linux. MinGW's follows no link, and takes a network
// share for a folder of the current drive.
#pragma once

#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

namespace ferry {

std::filesystem::path absolute_path(const std::filesystem::path& path);

/// Whole, and at the end of its links. Empty, with the error, if it is not there.
std::filesystem::path real_path(const std::filesystem::path& path, std::error_code& error);
std::filesystem::path real_path(const std::filesystem::path& path);  ///< Else the path as given.

/// The same for as much of it as is there, and then the rest.
std::filesystem::path resolved_path(const std::filesystem::path& path, std::error_code& error);

/// Where the links of the last part end, even if nothing is there. Empty if they never do.
std::filesystem::path end_of_links(std::filesystem::path path);

/// For a library that opens the file itself: on Windows, a name that has no limit to its length.
std::filesystem::path long_form(const std::filesystem::path& path);

/// The same, and in letters that the code page has, where Windows keeps a short name. ONNX Runtime
/// fails on others.
std::filesystem::path plain_form(const std::filesystem::path& path);

/// What a shell on Linux has done already, and none on Windows does. A word that matches nothing
/// stays.
std::vector<std::string> expand_wildcards(const std::vector<std::string>& words);

/// Whether this process may make files in the folder.
bool is_writable(const std::filesystem::path& folder);

/// Makes a folder that is the user's alone, with a name that begins so, and gives its path.
std::filesystem::path make_private_folder(const std::filesystem::path& start,
                                          std::error_code& error);

/// With all that it holds, and as far as it can.
void remove_folder(const std::filesystem::path& folder);

/// Gives a file or a folder the permissions of another, where the file system has any.
void copy_permissions(const std::filesystem::path& from, const std::filesystem::path& to);

/// In one step. False if the system cannot.
bool exchange_folders(const std::filesystem::path& one, const std::filesystem::path& other);

/// The file of the library that holds this code, and of the program.
std::filesystem::path own_library();
std::filesystem::path own_program();

}  // namespace ferry
