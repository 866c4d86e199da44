// Strings in, token ids out, as Hugging Face's tokenizers give them.
#pragma once

#include "ferry/recipe.h"
#include "text/encoder.h"

namespace ferry {

/// In bytes. A longer text is refused, and a shorter one cut to the recipe's length in tokens.
constexpr std::size_t longest_text = 1 << 20;

class Tokenizer {
 public:
  /// Refuses, by name, a part of the tokenizer that ferry lacks.
  explicit Tokenizer(const Recipe::Text& recipe);

  /// Refuses a text that is empty, too long or not UTF-8. Safe from many threads.
  Tokens encode(TextView text) const;

  std::int32_t padding_id() const { return encoder_->padding_id(); }

 private:
  std::shared_ptr<const TokenEncoder> encoder_;
  std::string prefix_;
  std::size_t max_length_;
};

}  // namespace ferry
