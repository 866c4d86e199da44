#include "text/tokenizer.h"

#include <utf8.h>

#include "base/error.h"
#include "os/file.h"
#include "os/platform.h"
#include "os/shared_library.h"

namespace ferry {
namespace {

decltype(&ferry_text_open) find_opener() {
#ifdef FERRY_LINKS_TEXT
  return ferry_text_open;
#else
  const std::filesystem::path folder =
      is_windows() ? library_folder() : library_folder().parent_path() / "lib";
  const std::filesystem::path library = folder / library_file("ferry_text");
  if (std::error_code ignored; !exists(library, ignored)) {
    refuse(
        "texts need {}, which is missing; `ferry bundle` adds it for a text model, and a build "
        "with FERRY_TEXT",
        library.string());
  }
  return reinterpret_cast<decltype(&ferry_text_open)>(load_symbol(library, "ferry_text_open"));
#endif
}

void check(std::string_view text, std::string_view subject) {
  if (text.empty()) refuse("{} is empty", subject);
  if (text.size() > longest_text) {
    refuse("{} has {} bytes, past the limit of {}; cut it into passages", subject, text.size(),
           longest_text);
  }
  if (const std::size_t fault = utf8::find_invalid(text); fault != std::string_view::npos)
    refuse("{} is not valid UTF-8 at byte {}; convert it first", subject, fault + 1);
}

}  // namespace

Tokenizer::Tokenizer(const Recipe::Text& recipe)
    : prefix_(recipe.prefix), max_length_(recipe.max_length) {
  std::unique_ptr<TokenEncoder> encoder;
  std::string problem;
  find_opener()(recipe.tokenizer, &encoder, &problem);
  if (!encoder) refuse("the recipe's tokenizer {}", problem);
  encoder_ = std::move(encoder);
}

Tokens Tokenizer::encode(TextView text) const {
  check(text.first, text.second ? "the first text" : "the text");
  if (text.second) check(*text.second, "the second text");
  const std::string prefixed = prefix_ + std::string(text.first);
  text.first = prefixed;
  Tokens tokens;
  const std::string problem = encoder_->encode(text, max_length_, tokens);
  if (!problem.empty()) refuse("the tokenizer {}", problem);
  if (tokens.ids.empty()) refuse("the text has no tokens");
  return tokens;
}

}  // namespace ferry
