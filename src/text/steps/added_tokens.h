#pragma once

#include <array>

#include "text/steps/steps.h"

namespace ferry::text {

/// Tokens such as [MASK], which are found in a text before it is cut into words.
class AddedTokens {
 public:
  /// `content` is what to look for, and `json` the token's entry.
  void add(std::string content, const Json& json);

  /// Appends the tokens that it finds, and calls `between` in turn for the text around them.
  void split(std::string_view text, Ids& ids,
             const std::function<void(std::string_view part)>& between) const;

 private:
  struct Token {
    std::string content;
    std::int32_t id;
    bool takes_space_before, takes_space_after, is_whole_word;
  };

  const Token* longest_at(std::string_view text, std::size_t at) const;

  std::array<std::vector<Token>, 256> by_first_byte_;
};

}  // namespace ferry::text
