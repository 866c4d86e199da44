// The border of libferry_text, which holds all that needs Unicode's tables. It is a library of its
// own so that a bundle for images can do without it. No exception crosses.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ferry {

/// A text, or a pair such as a query and a passage.
struct TextView {
  std::string_view first;
  std::optional<std::string_view> second;
};

struct Tokens {
  std::vector<std::int32_t> ids;
  std::vector<std::int32_t> types;  ///< Which text of a pair each belongs to.
};

class TokenEncoder {
 public:
  virtual ~TokenEncoder() = default;

  /// For valid UTF-8. `most` counts the special tokens too. Returns why it failed, if it did.
  virtual std::string encode(const TextView& text, std::size_t most, Tokens& tokens) const = 0;
  virtual std::int32_t padding_id() const = 0;
};

}  // namespace ferry

/// From the contents of a tokenizer.json. It sets either the encoder or the problem.
extern "C" void ferry_text_open(std::string_view json,
                                std::unique_ptr<ferry::TokenEncoder>* encoder,
                                std::string* problem);
