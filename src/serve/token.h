#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ferry::serve {

/// The token in the file, or with no file that in FERRY_TOKEN. Empty if there is neither.
std::string find_token(const std::filesystem::path& file);

/// Whether an Authorization header bears the token. The comparison is constant-time.
bool bears_token(std::string_view authorization, std::string_view token);

}  // namespace ferry::serve
