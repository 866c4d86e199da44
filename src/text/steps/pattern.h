#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "text/steps/steps.h"

struct pcre2_real_code_8;

namespace ferry::text {

/// A regular expression, written for Oniguruma as in tokenizer.json, and run by PCRE2.
class Pattern {
 public:
  explicit Pattern(std::string_view expression);

  /// From {"String": ...} or {"Regex": ...}.
  static Pattern of(const Json& json);

  struct Part {
    std::string_view text;
    bool is_match = false;
  };

  /// The matches and what lies between them. None is empty.
  std::vector<Part> parts_of(std::string_view text) const;

 private:
  Pattern(const std::string& expression, std::uint32_t options);

  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace ferry::text
