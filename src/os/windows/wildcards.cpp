#include <algorithm>

#include "os/paths.h"
#include "os/windows/win32.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;

std::wstring upper_case(std::wstring text) {
  ::LCMapStringEx(LOCALE_NAME_INVARIANT, LCMAP_UPPERCASE, text.data(), text.size(), text.data(),
                  text.size(), nullptr, nullptr, 0);
  return text;
}

/// Not Windows' own matching, which also tries 8.3 names, and so takes a .tiff for a *.tif.
bool matches(std::wstring_view name, std::wstring_view pattern) {
  std::size_t at = 0, next = 0, after_star = 0, resume = 0;
  while (at < name.size()) {
    const wchar_t wanted = next < pattern.size() ? pattern[next] : L'\0';
    if (wanted == L'*') {
      after_star = ++next;
      resume = at;
    } else if (wanted == L'?' || wanted == name[at]) {
      ++at, ++next;
    } else if (after_star == 0) {
      return false;
    } else {
      next = after_star;
      at = ++resume;
    }
  }
  return pattern.find_first_not_of(L'*', next) == std::wstring_view::npos;
}

bool has_wildcard(const fs::path& path) {
  const std::size_t start = path.native().starts_with(LR"(\\?\)") ? 4 : 0;
  return path.native().find_first_of(L"*?", start) != std::wstring::npos;
}

std::vector<fs::path> matches_of(const fs::path& pattern) {
  if (!has_wildcard(pattern)) return {pattern};
  const std::wstring wanted = upper_case(pattern.filename());
  std::vector<fs::path> found;
  for (const fs::path& folder : matches_of(pattern.parent_path())) {
    std::error_code error;
    if (wanted.empty() && is_directory(folder, error)) found.push_back(folder);
    for (fs::directory_iterator entry(folder.empty() ? "." : folder, error);
         !error && entry != end(entry); entry.increment(error)) {
      const std::wstring name = entry->path().filename();
      const bool is_hidden = name.starts_with(L'.') && !wanted.starts_with(L'.');
      if (!is_hidden && matches(upper_case(name), wanted)) found.push_back(folder / name);
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace

std::vector<std::string> expand_wildcards(const std::vector<std::string>& words) {
  std::vector<std::string> expanded;
  for (const std::string& word : words) {
    const std::vector<fs::path> found = matches_of(word);
    if (found.empty()) expanded.push_back(word);
    for (const fs::path& path : found) expanded.push_back(path.string());
  }
  return expanded;
}

}  // namespace ferry
