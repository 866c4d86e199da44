// Recipes and labels as JSON.
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/tensor.h"
#include "image/labels.h"
#include "image/recipe.h"

namespace ferry {
namespace {

using Json = nlohmann::json;
using Resize = Recipe::Resize;

constexpr int current_version = 1;

/// Refuses what a plain parse lets through: a repeated key, and nesting deep enough to overflow
/// the stack later.
Json parse(std::string_view text, bool throw_on_syntax) {
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > 16) refuse("the JSON is nested more than 16 levels deep");
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      refuse("the JSON has the key {} twice; keep one", value.dump());
    }
    return true;
  };
  return Json::parse(text, check, throw_on_syntax);
}

std::string excerpt(const Json& value) {
  const std::string text = value.dump(-1, ' ', /*ensure_ascii=*/true);
  return text.size() > 60 ? text.substr(0, 57) + "..." : text;
}

/// One JSON object of a recipe. Reading a field that is absent or null leaves its default.
class Fields {
 public:
  Fields(const Json& object, std::string prefix) : object_(object), prefix_(std::move(prefix)) {}

  const Json* find(const std::string& key) {
    known_.push_back(key);
    const auto found = object_.find(key);
    return found == object_.end() || found->is_null() ? nullptr : &*found;
  }

  [[noreturn]] void expected(const std::string& key, std::string_view what) const {
    refuse("the recipe's \"{}{}\" is {}; expected {}", prefix_, key,
           object_.contains(key) ? excerpt(object_.at(key)) : "missing", what);
  }

  void read(const std::string& key, int& number, bool required = false) {
    const Json* value = find(key);
    if (value == nullptr && !required) return;
    const double found = value != nullptr && value->is_number() ? value->get<double>() : NAN;
    if (found != std::floor(found)) expected(key, "a whole number");
    if (std::abs(found) > 1e9) expected(key, "a far smaller number");
    number = static_cast<int>(found);
  }

  void read(const std::string& key, double& number) {
    const Json* value = find(key);
    if (value == nullptr) return;
    if (!value->is_number()) expected(key, "a number");
    number = value->get<double>();
  }

  void read(const std::string& key, std::array<double, 3>& numbers, int channels) {
    const Json* value = find(key);
    if (value == nullptr) return;
    const Json list = value->is_array() ? *value : Json::array({*value});
    if ((list.size() != 1 && std::ssize(list) != channels) ||
        !std::all_of(list.begin(), list.end(), [](const Json& n) { return n.is_number(); })) {
      expected(key, channels == 1 ? "one number, as the color is grey" : "one number or three");
    }
    for (std::size_t c = 0; c < 3; ++c) numbers[c] = list[c % list.size()].get<double>();
  }

  template <typename Enum>
  void read_word(const std::string& key, Enum& choice) {
    const Json* value = find(key);
    if (value == nullptr) return;
    const auto words = words_for(choice);
    const auto* word =
        std::ranges::find(words, value->is_string() ? value->get<std::string>() : "");
    if (word == words.end()) expected(key, fmt::format("one of {}", fmt::join(words, ", ")));
    choice = static_cast<Enum>(word - words.begin());
  }

  std::optional<Fields> step(const std::string& key) {
    const Json* value = find(key);
    if (value == nullptr) return std::nullopt;
    if (!value->is_object()) expected(key, "an object in braces");
    return Fields(*value, key + ".");
  }

  void refuse_unknown_keys() const {
    for (const auto& item : object_.items()) {
      if (std::ranges::count(known_, item.key()) > 0) continue;
      refuse("the recipe has the key {}, which means nothing there; expected one of {}",
             excerpt(prefix_ + item.key()), fmt::join(known_, ", "));
    }
  }

 private:
  const Json& object_;
  std::string prefix_;
  std::vector<std::string> known_;
};

Resize read_resize(Fields& fields) {
  Resize resize;
  fields.read_word("rule", resize.rule);
  if (resize.rule == Resize::Rule::short_side) {
    fields.read("size", resize.size, /*required=*/true);
    fields.read("max_size", resize.max_size);
    fields.read_word("rounding", resize.rounding);
  } else {
    fields.read("width", resize.width, /*required=*/true);
    fields.read("height", resize.height, /*required=*/true);
  }
  fields.read_word("filter", resize.filter);
  fields.read_word("arithmetic", resize.arithmetic);
  if (const Json* antialias = fields.find("antialias")) {
    if (!antialias->is_boolean()) fields.expected("antialias", "true or false");
    resize.antialias = antialias->get<bool>();
    if (resize.antialias != antialiases(resize) && resize.filter != Resize::Filter::nearest) {
      fields.expected("antialias", fmt::format("{} with {} arithmetic, which has no choice",
                                               antialiases(resize), word_for(resize.arithmetic)));
    }
  }
  resize.antialias = antialiases(resize);
  fields.refuse_unknown_keys();
  return resize;
}

void read_geometry(Fields& fields, Recipe& recipe) {
  if (auto resize = fields.step("resize")) recipe.resize = read_resize(*resize);
  if (auto crop = fields.step("crop")) {
    recipe.crop = Recipe::Crop{};
    crop->read("width", recipe.crop->width, /*required=*/true);
    crop->read("height", recipe.crop->height, /*required=*/true);
    crop->read_word("rounding", recipe.crop->rounding);
    crop->refuse_unknown_keys();
  }
  if (auto letterbox = fields.step("letterbox")) {
    recipe.letterbox = Recipe::Letterbox{};
    letterbox->read("width", recipe.letterbox->width, /*required=*/true);
    letterbox->read("height", recipe.letterbox->height, /*required=*/true);
    letterbox->read("fill", recipe.letterbox->fill);
    letterbox->read("stride", recipe.letterbox->stride);
    letterbox->refuse_unknown_keys();
  }
}

void read_values(Fields& fields, Recipe& recipe) {
  fields.read("scale", recipe.scale);
  fields.read("mean", recipe.mean, channel_count(recipe));
  fields.read("std", recipe.std, channel_count(recipe));
  fields.read_word("layout", recipe.layout);
  if (const Json* name = fields.find("element_type")) {
    const auto type = element_type_named(name->is_string() ? name->get<std::string>() : "");
    if (!type) fields.expected("element_type", "a type such as float32, float16 or uint8");
    recipe.element_type = *type;
  }
}

std::vector<std::string> names_in_list(const Json& list) {
  std::vector<std::string> names;
  for (const Json& name : list) {
    if (!name.is_string()) {
      refuse("the label of class {} is {}; expected a name in quotes", names.size(), excerpt(name));
    }
    names.push_back(name.get<std::string>());
  }
  return names;
}

/// Takes {"0": "cat"}, as in Hugging Face's id2label, or {"cat": 0}, as in class_to_idx.
std::vector<std::string> names_in_object(const Json& object) {
  Json list(object.size(), nullptr);
  for (const auto& item : object.items()) {
    const bool name_first = item.value().is_number();
    const std::string digits = name_first ? item.value().dump() : item.key();
    const char* end = digits.data() + digits.size();
    std::size_t number = list.size();
    if (std::from_chars(digits.data(), end, number).ptr != end || number >= list.size() ||
        !list[number].is_null()) {
      refuse("has the entry {}: {}; expected each class number from 0 to {} once, with its name",
             excerpt(item.key()), excerpt(item.value()), list.size() - 1);
    }
    list[number] = name_first ? Json(item.key()) : item.value();
  }
  return names_in_list(list);
}

std::string resize_to_json(const Resize& resize) {
  std::string sizes = fmt::format(R"("width": {}, "height": {})", resize.width, resize.height);
  if (resize.rule == Resize::Rule::short_side) {
    sizes = fmt::format(R"("size": {})", resize.size);
    if (resize.max_size != 0) sizes += fmt::format(R"(, "max_size": {})", resize.max_size);
    if (resize.rounding != Resize::Rounding::torchvision) {
      sizes += fmt::format(R"(, "rounding": "{}")", word_for(resize.rounding));
    }
  }
  return fmt::format(R"({{"rule": "{}", {}, "filter": "{}", "antialias": {}, "arithmetic": "{}"}})",
                     word_for(resize.rule), sizes, word_for(resize.filter), antialiases(resize),
                     word_for(resize.arithmetic));
}

}  // namespace

Recipe Recipe::from_json(std::string_view json) {
  Json object;
  try {
    object = parse(json, /*throw_on_syntax=*/true);
  } catch (const Json::exception& error) {
    // Without the library's error number, or its echo of bytes that may not be text.
    std::string_view reason = error.what();
    reason = reason.substr(0, reason.find("; last read")).substr(reason.find("] ") + 2, 200);
    refuse("the recipe is not valid JSON: {}", reason);
  }
  if (!object.is_object())
    refuse("the recipe is {}; expected an object in braces", excerpt(object));

  Fields fields(object, "");
  int version = 0;
  fields.read("version", version);
  if (version > current_version) {
    refuse("the recipe has version {}, and this ferry reads version {}; upgrade ferry", version,
           current_version);
  }
  if (version != current_version) fields.expected("version", std::to_string(current_version));

  Recipe recipe;
  fields.read_word("orientation", recipe.decode.orientation);
  fields.read_word("transparency", recipe.decode.transparency);
  fields.read_word("color", recipe.color);
  read_geometry(fields, recipe);
  read_values(fields, recipe);
  fields.read_word("task", recipe.task);
  fields.read_word("head", recipe.head);
  if (const Json* labels = fields.find("labels")) {
    if (!labels->is_array()) fields.expected("labels", "a list of names");
    recipe.labels = names_in_list(*labels);
  }
  fields.refuse_unknown_keys();
  validate(recipe);
  return recipe;
}

std::string Recipe::to_json() const {
  validate(*this);
  // A field a line, in the order in which they are applied, for people to read and edit.
  std::string json = fmt::format("{{\n  \"version\": {}", current_version);
  const auto add = [&](std::string_view key, std::string_view value) {
    json += fmt::format(",\n  \"{}\": {}", key, value);
  };
  const auto add_word = [&](std::string_view key, std::string_view word) {
    add(key, fmt::format("\"{}\"", word));
  };
  const auto per_channel = [&](const std::array<double, 3>& numbers) {
    return fmt::format("[{}]", fmt::join(std::span(numbers).first(channel_count(*this)), ", "));
  };

  add_word("orientation", word_for(decode.orientation));
  add_word("transparency", word_for(decode.transparency));
  add_word("color", word_for(color));
  if (resize) add("resize", resize_to_json(*resize));
  if (crop) {
    add("crop", fmt::format(R"({{"width": {}, "height": {}, "rounding": "{}"}})", crop->width,
                            crop->height, word_for(crop->rounding)));
  }
  if (letterbox) {
    const auto& [width, height, fill, stride] = *letterbox;
    add("letterbox",
        fmt::format(R"({{"width": {}, "height": {}, "fill": {}{}}})", width, height, fill,
                    stride != 0 ? fmt::format(R"(, "stride": {})", stride) : ""));
  }
  add("scale", fmt::to_string(scale));
  add("mean", per_channel(mean));
  add("std", per_channel(std));
  add_word("layout", word_for(layout));
  add_word("element_type", to_string(element_type));
  add_word("task", word_for(task));
  if (head != Head::automatic) add_word("head", word_for(head));
  add("labels", Json(labels).dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
  return json + "\n}";
}

std::optional<std::vector<std::string>> labels_from_json(std::string_view text) {
  Json json = parse(text, /*throw_on_syntax=*/false);
  if (!json.is_structured()) return std::nullopt;
  if (json.contains("id2label") && json["id2label"].is_object()) json = Json(json["id2label"]);
  if (json.empty()) refuse("has no names; expected one for each class");
  return json.is_array() ? names_in_list(json) : names_in_object(json);
}

std::vector<std::string> stored_labels_from_json(std::string_view text) {
  constexpr int labels_version = 1;
  Json json = parse(text, /*throw_on_syntax=*/false);
  if (!json.is_object()) json = Json::object();
  if (json["version"].is_number() && json["version"] > labels_version) {
    refuse("has version {}, and this ferry reads version {}; upgrade ferry",
           excerpt(json["version"]), labels_version);
  }
  if (json["version"] != labels_version || !json["labels"].is_array()) {
    refuse(R"(is not JSON of the form {{"version": 1, "labels": ["cat", "dog"]}}; give --labels)");
  }
  return names_in_list(json["labels"]);
}

}  // namespace ferry
