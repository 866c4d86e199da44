#include "text/steps/added_tokens.h"

#include <utility>
#include "text/steps/letters.h"

namespace ferry::text {
namespace {

bool touches_word(std::string_view text, std::size_t start, std::size_t end) {
  const auto is_of_word = [&](std::size_t at) {
    const Letter letter = letter_at(text, at);
    return letter == '_' || is_in(letter, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL);
  };
  return (start > 0 && is_of_word(previous_letter(text, start))) ||
         (end < text.size() && is_of_word(end));
}

}  // namespace

void AddedTokens::add(std::string content, const Json& json) {
  if (content.empty()) return;
  std::vector<Token>& tokens = by_first_byte_[static_cast<unsigned char>(content[0])];
  tokens.push_back({std::move(content), json.at("id"), setting(json, "lstrip", false),
                    setting(json, "rstrip", false), setting(json, "single_word", false)});
}

const AddedTokens::Token* AddedTokens::longest_at(std::string_view text, std::size_t at) const {
  const Token* longest = nullptr;
  for (const Token& token : by_first_byte_[static_cast<unsigned char>(text[at])]) {
    if (text.substr(at).starts_with(token.content) &&
        (longest == nullptr || token.content.size() > longest->content.size()))
      longest = &token;
  }
  return longest;
}

void AddedTokens::split(std::string_view text, Ids& ids,
                        const std::function<void(std::string_view part)>& between) const {
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size();) {
    const Token* token = longest_at(text, at);
    const std::size_t start =
        std::exchange(at, at + (token != nullptr ? token->content.size() : 1));
    if (token == nullptr || (token->is_whole_word && touches_word(text, start, at))) continue;
    const auto before = stripped(text.substr(done, start - done), false, token->takes_space_before);
    if (!before.empty()) between(before);
    ids.push_back(token->id);
    done = at = text.size() - stripped(text.substr(at), token->takes_space_after, false).size();
  }
  if (done < text.size()) between(text.substr(done));
}

}  // namespace ferry::text
