// Escaping and thumbnails for the HTML report.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ferry::deployment {

/// For an element's text or a quoted attribute. A byte that is not UTF-8 becomes U+FFFD.
std::string escaped(std::string_view text);

/// A centre-cropped thumbnail, as a data: URL. Throws if it cannot be read.
std::string thumbnail_url(const std::filesystem::path& image, int depth);

}  // namespace ferry::deployment
