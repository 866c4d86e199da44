// The steps of a tokenizer, each made from its part of tokenizer.json. An Error from one of them
// goes on from the words "the tokenizer".
#pragma once

#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace ferry::text {

using Json = nlohmann::json;
using Ids = std::vector<std::int32_t>;

/// The member, or null.
inline const Json& part_of(const Json& object, const char* key) {
  static const Json null;
  return object.contains(key) ? object.at(key) : null;
}

/// Null counts as absent.
template <typename T>
T setting(const Json& object, const char* key, T otherwise) {
  return part_of(object, key).is_null() ? std::move(otherwise) : object.at(key).get<T>();
}

[[noreturn]] inline void refuse_part(std::string_view role, std::string_view name) {
  refuse("has the {} {}, which ferry lacks; tokenize elsewhere, and give the model arrays", role,
         name);
}

using Normalizer = std::function<std::string(std::string)>;
Normalizer make_normalizer(const Json& json);

/// SentencePiece's table of replacements, from base64.
Normalizer make_character_map(std::string_view encoded);

/// Cuts pieces into words. `is_start` says whether the first piece begins the whole text.
using Splitter = std::function<void(std::vector<std::string>& pieces, bool is_start)>;
Splitter make_splitter(const Json& json);

/// Appends a word's tokens.
using WordModel = std::function<void(std::string_view word, Ids& ids)>;
WordModel make_word_model(const Json& json);

}  // namespace ferry::text
