// The pre-tokenizers, which cut a text into words.
#include <algorithm>
#include <utility>

#include "text/steps/letters.h"
#include "text/steps/pattern.h"

namespace ferry::text {
namespace {

using Pieces = std::vector<std::string>;

/// What becomes of a match.
enum class Delimiter { removed, isolated, joins_previous, joins_next, contiguous };

constexpr std::string_view punctuation = R"([\p{P}$+<=>^`|~])";

Delimiter delimiter_of(const Json& json) {
  constexpr std::array<std::string_view, 5> names = {"Removed", "Isolated", "MergedWithPrevious",
                                                     "MergedWithNext", "Contiguous"};
  const std::string name = setting<std::string>(json, "behavior", "Isolated");
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) refuse_part("behavior", name);
  return static_cast<Delimiter>(found - names.begin());
}

Splitter splitting(const Pattern& pattern, Delimiter delimiter, bool inverts = false) {
  return [=](Pieces& pieces, bool /*is_start*/) {
    using enum Delimiter;
    for (const std::string& piece : std::exchange(pieces, {})) {
      bool is_first = true, follows_match = false;
      for (const Pattern::Part& part : pattern.parts_of(piece)) {
        const bool is_match = part.is_match != inverts;
        const bool joins = (delimiter == joins_previous && is_match && !follows_match) ||
                           (delimiter == joins_next && follows_match && !is_match) ||
                           (delimiter == contiguous && is_match == follows_match);
        if (delimiter != removed || !is_match)
          (joins && !is_first ? pieces.back() : pieces.emplace_back()) += part.text;
        is_first = false;
        follows_match = is_match;
      }
    }
  };
}

Splitter in_turn(std::vector<Splitter> steps) {
  return [steps = std::move(steps)](Pieces& pieces, bool is_start) {
    for (const Splitter& step : steps) step(pieces, is_start);
  };
}

Splitter prefixing(const std::string& prefix, bool only_at_start) {
  return [=](Pieces& pieces, bool is_start) {
    for (std::string& piece : pieces) {
      if ((std::exchange(is_start, false) || !only_at_start) && !piece.starts_with(prefix))
        piece.insert(0, prefix);
    }
  };
}

/// Each byte gives way to its own text.
Splitter spelling(const std::array<std::string, 256>& texts) {
  return [=](Pieces& pieces, bool /*is_start*/) {
    for (std::string& piece : pieces) {
      for (const unsigned char byte : std::exchange(piece, {})) piece += texts[byte];
    }
  };
}

/// GPT-2's words, with a visible letter for each byte.
Splitter as_bytes(const Json& json) {
  std::vector<Splitter> steps;
  if (setting(json, "add_prefix_space", true)) steps.push_back(prefixing(" ", false));
  if (setting(json, "use_regex", true)) {
    const Pattern words(
        R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)");
    steps.push_back(splitting(words, Delimiter::isolated));
  }
  std::array<std::string, 256> letters;
  for (Letter byte = 0, spare = 256; byte < 256; ++byte) {
    const bool is_visible = byte > ' ' && (byte < 0x7f || byte > 0xa0) && byte != 0xad;
    append(letters[byte], is_visible ? byte : spare++);
  }
  steps.push_back(spelling(letters));
  return in_turn(std::move(steps));
}

/// SentencePiece's words, which begin with a mark for the space.
Splitter as_metaspace(const Json& json) {
  const std::string mark = json.at("replacement");
  std::array<std::string, 256> texts;
  for (int byte = 0; byte < 256; ++byte) texts[byte] = static_cast<char>(byte);
  texts[' '] = mark;
  std::vector<Splitter> steps = {spelling(texts)};
  const std::string scheme = setting<std::string>(json, "prepend_scheme", "always");
  if (scheme != "never" && setting(json, "add_prefix_space", true))
    steps.push_back(prefixing(mark, scheme == "first"));
  if (setting(json, "split", true))
    steps.push_back(splitting(Pattern::of({{"String", mark}}), Delimiter::joins_next));
  return in_turn(std::move(steps));
}

Splitter at_spaces() { return splitting(Pattern(R"(\s+)"), Delimiter::removed); }

}  // namespace

Splitter make_splitter(const Json& json) {
  using enum Delimiter;
  if (json.is_null()) return in_turn({});
  const std::string type = json.at("type");
  if (type == "ByteLevel") return as_bytes(json);
  if (type == "Metaspace") return as_metaspace(json);
  if (type == "WhitespaceSplit") return at_spaces();
  if (type == "Punctuation") return splitting(Pattern(punctuation), delimiter_of(json));
  if (type == "BertPreTokenizer")
    return in_turn({at_spaces(), splitting(Pattern(punctuation), isolated)});
  if (type == "Whitespace") {
    constexpr std::string_view word = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";
    return splitting(Pattern(fmt::format(R"([{0}]+|[^{0}\s]+)", word)), removed, /*inverts=*/true);
  }
  if (type == "Digits") {
    return splitting(Pattern(R"(\p{N})"),
                     setting(json, "individual_digits", false) ? isolated : contiguous);
  }
  if (type == "Split") {
    return splitting(Pattern::of(json.at("pattern")), delimiter_of(json),
                     setting(json, "invert", false));
  }
  if (type != "Sequence") refuse_part("pre-tokenizer", type);
  std::vector<Splitter> steps;
  for (const Json& step : json.at("pretokenizers")) steps.push_back(make_splitter(step));
  return in_turn(std::move(steps));
}

}  // namespace ferry::text
