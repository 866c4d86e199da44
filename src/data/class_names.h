#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ferry::verification {

/// Finds the class that a person means by a folder's name or a table's cell.
class ClassNames {
 public:
  static constexpr int ambiguous = -1;

  /// `names` may be empty. A class is also found by its WordNet id, if `synsets` has those.
  ClassNames(std::vector<std::string> names, std::size_t count,
             const std::vector<std::string>& synsets = {});

  /// By its name as it is; else in any letter case, with _ or - for a space; else by one of its
  /// synonyms ("tabby" for "tabby, tabby cat"); else by its number. Nothing if it is none of those.
  std::optional<int> find(std::string_view text) const;

  std::string name(int index) const;  ///< Its number, if the classes have no names.
  std::size_t count() const { return count_; }
  bool has_names() const { return !names_.empty(); }

 private:
  using Index = std::unordered_map<std::string, int>;

  std::vector<std::string> names_;
  std::size_t count_;
  Index exact_, folded_, synonyms_;
};

/// "3", "003", "3.0" or "3,00", as spreadsheets write it.
std::optional<int> whole_number(std::string_view text);

/// In lower case, for the Latin, Greek and Cyrillic alphabets.
std::string folded_case(std::string_view text);

}  // namespace ferry::verification
