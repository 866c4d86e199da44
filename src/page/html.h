// The parts that the HTML reports share.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ferry::page {

/// For an element's text or a quoted attribute. A byte that is not UTF-8 becomes U+FFFD.
std::string escaped(std::string_view text);

std::string_view style();

/// `remark` is text, and `body` is HTML.
std::string section(const std::string& title, const std::string& remark, const std::string& body);
std::string table(std::string_view head, const std::string& rows);
std::string bar(double share);  ///< A cell.
std::string tile(std::string_view title, const std::string& figure, const std::string& remark);

/// A centre-cropped thumbnail, as a data: URL. Throws if it cannot be read.
std::string thumbnail_url(const std::filesystem::path& image, int depth);

}  // namespace ferry::page
