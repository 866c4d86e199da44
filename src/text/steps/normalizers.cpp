#include <algorithm>
#include <cstdlib>
#include <map>

#include "text/steps/letters.h"
#include "text/steps/pattern.h"

namespace ferry::text {
namespace {

/// Each letter gives way to what `write(result, letter)` appends.
Normalizer by_letter(auto write) {
  return [write](const std::string& text) {
    std::string result;
    for (std::size_t at = 0; at < text.size(); at = next_letter(text, at))
      write(result, letter_at(text, at));
    return result;
  };
}

Normalizer in_turn(std::vector<Normalizer> steps) {
  return [steps = std::move(steps)](std::string text) {
    for (const Normalizer& step : steps) text = step(std::move(text));
    return text;
  };
}

Normalizer normal_form(int options) {
  return [options](std::string text) {
    if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return text;
    utf8proc_uint8_t* mapped = nullptr;
    const auto size =
        utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                     &mapped, static_cast<utf8proc_option_t>(options));
    const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
    if (size < 0) refuse("cannot normalize the text: {}", utf8proc_errmsg(size));
    return std::string(mapped, mapped + size);
  };
}

Normalizer without_marks(utf8proc_category_t last_category) {
  return by_letter([=](std::string& result, Letter letter) {
    if (!is_in(letter, UTF8PROC_CATEGORY_MN, last_category)) append(result, letter);
  });
}

void write_small(std::string& result, Letter letter) {
  append(result, utf8proc_tolower(letter));
  if (letter == U'İ') append(result, 0x307);  // The one letter that becomes two.
}

void write_clean(std::string& result, Letter letter) {
  const bool is_control = letter != '\t' && letter != '\n' && letter != '\r' &&
                          is_in(letter, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO);
  if (!is_control && letter != 0xfffd) append(result, is_space(letter) ? ' ' : letter);
}

void write_ideograph_apart(std::string& result, Letter letter) {
  static constexpr std::array<std::pair<Letter, Letter>, 7> blocks = {{{0x3400, 0x4dbf},
                                                                       {0x4e00, 0x9fff},
                                                                       {0xf900, 0xfaff},
                                                                       {0x20000, 0x2a6df},
                                                                       {0x2a700, 0x2b81f},
                                                                       {0x2b920, 0x2ceaf},
                                                                       {0x2f800, 0x2fa1f}}};
  const bool is_ideograph = std::ranges::any_of(
      blocks, [&](const auto& block) { return letter >= block.first && letter <= block.second; });
  if (is_ideograph) result += ' ';
  append(result, letter);
  if (is_ideograph) result += ' ';
}

Normalizer as_bert(const Json& json) {
  const bool lowers = setting(json, "lowercase", true);
  std::vector<Normalizer> steps;
  if (setting(json, "clean_text", true)) steps.push_back(by_letter(write_clean));
  if (setting(json, "handle_chinese_chars", true))
    steps.push_back(by_letter(write_ideograph_apart));
  if (setting(json, "strip_accents", lowers))
    steps.insert(steps.end(),
                 {normal_form(UTF8PROC_DECOMPOSE), without_marks(UTF8PROC_CATEGORY_MN)});
  if (lowers) steps.push_back(by_letter(write_small));
  return in_turn(std::move(steps));
}

Normalizer replacing(const Pattern& pattern, const std::string& content) {
  return [=](const std::string& text) {
    std::string result;
    for (const auto& [part, is_match] : pattern.parts_of(text)) result += is_match ? content : part;
    return result;
  };
}

}  // namespace

Normalizer make_normalizer(const Json& json) {
  if (json.is_null()) return in_turn({});
  const std::string type = json.at("type");
  const std::map<std::string, int> forms = {{"NFC", UTF8PROC_COMPOSE},
                                            {"NFD", UTF8PROC_DECOMPOSE},
                                            {"NFKC", UTF8PROC_COMPOSE | UTF8PROC_COMPAT},
                                            {"NFKD", UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT}};
  if (forms.contains(type)) return normal_form(forms.at(type));
  if (type == "BertNormalizer") return as_bert(json);
  if (type == "Lowercase") return by_letter(write_small);
  if (type == "StripAccents") return without_marks(UTF8PROC_CATEGORY_ME);
  if (type == "Replace") return replacing(Pattern::of(json.at("pattern")), json.at("content"));
  if (type == "Precompiled")
    return make_character_map(json.at("precompiled_charsmap").get<std::string>());
  if (type == "Strip") {
    return [left = setting(json, "strip_left", true), right = setting(json, "strip_right", true)](
               const std::string& text) { return std::string(stripped(text, left, right)); };
  }
  if (type != "Sequence") refuse_part("normalizer", type);
  std::vector<Normalizer> steps;
  for (const Json& step : json.at("normalizers")) steps.push_back(make_normalizer(step));
  return in_turn(std::move(steps));
}

}  // namespace ferry::text
