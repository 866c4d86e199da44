// Runs a tokenizer's steps, cuts the result to length, and adds the special tokens.
#include "text/encoder.h"

#include <algorithm>
#include <utility>

#include "text/steps/added_tokens.h"

namespace ferry::text {
namespace {

/// One of the texts, or else special tokens.
struct Slot {
  std::optional<int> text;
  Ids ids;
  std::int32_t type = 0;
};

/// For one text, and for a pair.
using Templates = std::array<std::vector<Slot>, 2>;

std::vector<Slot> read_template(const Json& slots, const Json& special_tokens) {
  std::vector<Slot> result;
  for (const Json& entry : slots) {
    const Json& slot = entry.front();
    const std::string name = slot.at("id");
    result.push_back(entry.contains("Sequence") ? Slot{name == "A" ? 0 : 1}
                                                : Slot{.ids = special_tokens.at(name).at("ids")});
    result.back().type = slot.at("type_id");
  }
  return result;
}

void read_post_processor(const Json& json, Templates& templates) {
  if (json.is_null()) return;
  const std::string type = json.at("type");
  if (type == "Sequence") {
    for (const Json& step : json.at("processors")) read_post_processor(step, templates);
  } else if (type == "TemplateProcessing") {
    templates = {read_template(json.at("single"), json.at("special_tokens")),
                 read_template(json.at("pair"), json.at("special_tokens"))};
  } else if (type == "BertProcessing" || type == "RobertaProcessing") {
    const Slot start{.ids = Ids(1, json.at("cls").at(1))};
    const Slot end{.ids = Ids(1, json.at("sep").at(1))};
    templates = {{{start, {0}, end}, {start, {0}, end, end, {1}, end}}};
    if (type == "BertProcessing") templates[1] = {start, {0}, end, {1, {}, 1}, {{}, end.ids, 1}};
  } else if (type != "ByteLevel") {
    refuse_part("post-processor", type);
  }
}

/// Sequences of steps are read by recursion.
void check_depth(const Json& json, int levels_left = 16) {
  if (!json.is_structured()) return;
  if (levels_left == 0) refuse("is nested too deeply");
  for (const Json& part : json) check_depth(part, levels_left - 1);
}

class Encoder : public TokenEncoder {
 public:
  explicit Encoder(const Json& json)
      : normalize_(make_normalizer(part_of(json, "normalizer"))),
        split_(make_splitter(part_of(json, "pre_tokenizer"))),
        add_word_(make_word_model(json.at("model"))),
        padding_id_(setting(part_of(json, "padding"), "pad_id", 0)),
        keeps_end_(part_of(part_of(json, "truncation"), "direction") == "Left") {
    read_post_processor(part_of(json, "post_processor"), templates_);
    for (const Json& token : part_of(json, "added_tokens")) {
      const std::string content = token.at("content");
      setting(token, "normalized", false) ? added_once_normalized_.add(normalize_(content), token)
                                          : added_.add(content, token);
    }
  }

  std::int32_t padding_id() const override { return padding_id_; }

  std::string encode(const TextView& text, std::size_t most, Tokens& tokens) const override {
    try {
      const std::vector<Slot>& slots = templates_[text.second ? 1 : 0];
      std::size_t special = 0;
      for (const Slot& slot : slots) special += slot.ids.size();
      if (special >= most) refuse("adds {} special tokens, and max_length is {}", special, most);
      std::array ids = {ids_of(text.first), ids_of(text.second.value_or(""))};
      shorten(ids, most - special);
      for (const Slot& slot : slots) {
        std::ranges::copy(slot.text ? ids[*slot.text] : slot.ids, std::back_inserter(tokens.ids));
        tokens.types.resize(tokens.ids.size(), slot.type);
      }
      return {};
    } catch (const std::exception& error) {
      return error.what();
    }
  }

 private:
  Ids ids_of(std::string_view text) const {
    Ids ids;
    added_.split(text, ids, [&](std::string_view raw) {
      added_once_normalized_.split(normalize_(std::string(raw)), ids, [&](std::string_view part) {
        std::vector<std::string> words = {std::string(part)};
        split_(words, /*is_start=*/ids.empty());
        for (const std::string& word : words) add_word_(word, ids);
      });
    });
    return ids;
  }

  /// The longer text is cut first, and then both alike.
  void shorten(std::array<Ids, 2>& ids, std::size_t room) const {
    const auto cut = [&](Ids& own, std::size_t size) {
      if (keeps_end_ && own.size() > size)
        own.erase(own.begin(), own.end() - static_cast<std::ptrdiff_t>(size));
      own.resize(std::min(own.size(), size));
    };
    if (ids[0].size() + ids[1].size() <= room) return;
    const std::size_t longer = ids[0].size() > ids[1].size() ? 0 : 1;
    cut(ids[1 - longer], room / 2);
    cut(ids[longer], room - ids[1 - longer].size());
  }

  Normalizer normalize_;
  Splitter split_;
  WordModel add_word_;
  std::int32_t padding_id_;
  bool keeps_end_;
  AddedTokens added_, added_once_normalized_;
  Templates templates_ = {{{{0}}, {{0}, {1, {}, 1}}}};
};

}  // namespace
}  // namespace ferry::text

void ferry_text_open(std::string_view json, std::unique_ptr<ferry::TokenEncoder>* encoder,
                     std::string* problem) {
  using ferry::text::Json;
  try {
    const Json tree = Json::parse(json);
    ferry::text::check_depth(tree);
    *encoder = std::make_unique<ferry::text::Encoder>(tree);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    *problem =
        fmt::format("is not a whole tokenizer.json: {:.200}", reason.substr(reason.find("] ") + 2));
  } catch (const std::exception& error) {
    *problem = error.what();
  }
}
