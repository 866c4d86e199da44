#include "text/steps/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

namespace ferry::text {
namespace {

/// PCRE2's \s takes the Mongolian vowel separator too.
std::string in_pcre_terms(std::string_view expression) {
  std::string result;
  for (std::size_t i = 0; i < expression.size(); ++i) {
    const std::string_view step = expression.substr(i, expression[i] == '\\' ? 2 : 1);
    result += step == "\\s" ? "\\p{White_Space}" : step == "\\S" ? "\\P{White_Space}" : step;
    i += step.size() - 1;
  }
  return result;
}

std::string message_of(int code) {
  std::array<char, 256> message{};
  pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  return message.data();
}

}  // namespace

Pattern::Pattern(std::string_view expression)
    : Pattern(in_pcre_terms(expression), PCRE2_UCP | PCRE2_MULTILINE) {}

Pattern::Pattern(const std::string& expression, std::uint32_t options) {
  int error = 0;
  std::size_t place = 0;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.c_str()), expression.size(),
                            options | PCRE2_UTF, &error, &place, nullptr),
              pcre2_code_free);
  if (!code_) refuse("has the pattern {}: {}", expression, message_of(error));
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

Pattern Pattern::of(const Json& json) {
  if (json.contains("Regex")) return Pattern(json.at("Regex").get<std::string>());
  return {json.at("String").get<std::string>(), PCRE2_LITERAL};
}

std::vector<Pattern::Part> Pattern::parts_of(std::string_view text) const {
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  std::vector<Part> parts;
  std::size_t done = 0;
  while (done < text.size()) {
    const int status =
        pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), done,
                    PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) refuse("cannot match its pattern: {}", message_of(status));
    const std::size_t* ends = pcre2_get_ovector_pointer(match.get());
    if (ends[0] > done) parts.push_back({text.substr(done, ends[0] - done), false});
    parts.push_back({text.substr(ends[0], ends[1] - ends[0]), true});
    done = ends[1];
  }
  if (done < text.size()) parts.push_back({text.substr(done), false});
  return parts;
}

}  // namespace ferry::text
