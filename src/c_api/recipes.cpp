#include <cmath>

#include "base/tensor.h"
#include "c_api/boundary.h"
#include "image/labels.h"
#include "image/recipe.h"

namespace ferry::c_api {
namespace {

struct KeptTexts {
  detail::Texts kept;
};

struct OwnedTexts : KeptTexts, detail::TextList {
  explicit OwnedTexts(detail::Texts list) : KeptTexts{std::move(list)}, TextList(kept) {}
};

std::unique_ptr<ferry_recipe> handle_of(Recipe recipe) {
  return std::make_unique<ferry_recipe>(ferry_recipe{std::move(recipe)});
}

/// Calls `action` with the member of that name.
template <bool HoldsTexts>
void with_field(auto* recipe, const char* field, auto action) {
  const std::string_view wanted = required(field, "field");
  bool is_found = false;
  detail::for_each_field(required(recipe, "recipe")->value, [&](const char* name, auto& member) {
    if constexpr (detail::holds_texts<std::decay_t<decltype(member)>> == HoldsTexts) {
      if (name != wanted) return;
      action(member);
      is_found = true;
    }
  });
  if (is_found) return;
  refuse(
      "the recipe has no {} \"{}\"; ferry/recipe.h lists them, and an optional part is set first",
      HoldsTexts ? "text" : "number", wanted);
}

template <typename T>
bool can_hold(double number) {
  if constexpr (std::is_floating_point_v<T>) return true;
  if (std::trunc(number) != number || std::abs(number) > INT32_MAX) return false;
  if constexpr (std::is_same_v<T, ElementType>) {
    return element_type_from_onnx(static_cast<int>(number)).has_value();
  } else if constexpr (std::is_enum_v<T>) {
    return number >= 0 && number < words_for(T()).size();
  } else {
    return true;
  }
}

}  // namespace
}  // namespace ferry::c_api

using namespace ferry;         // NOLINT(google-build-using-namespace)
using namespace ferry::c_api;  // NOLINT(google-build-using-namespace)

ferry_status ferry_recipe_create(ferry_recipe** recipe) {
  return hand_over(recipe, [] { return handle_of({}); });
}

ferry_status ferry_recipe_load(const char* preset_or_path, ferry_recipe** recipe) {
  return hand_over(
      recipe, [&] { return handle_of(load_recipe(required(preset_or_path, "preset_or_path"))); });
}

ferry_status ferry_recipe_from_json(const char* json, size_t size, ferry_recipe** recipe) {
  return hand_over(recipe, [&] {
    return handle_of(parse_recipe({size > 0 ? required(json, "json") : "", size}));
  });
}

void ferry_recipe_release(ferry_recipe* recipe) { delete recipe; }

void ferry_texts_release(ferry_texts* texts) { delete static_cast<OwnedTexts*>(texts); }

ferry_status ferry_recipe_to_json(const ferry_recipe* recipe, ferry_texts** json) {
  return hand_over(json, [&] {
    return std::make_unique<OwnedTexts>(
        std::vector{recipe_json(required(recipe, "recipe")->value)});
  });
}

ferry_status ferry_read_labels(const char* path, ferry_texts** labels) {
  return hand_over(labels, [&] {
    return std::make_unique<OwnedTexts>(
        read_label_file(detail::path_from_utf8(required(path, "path"))).names);
  });
}

ferry_status ferry_recipe_get_number(const ferry_recipe* recipe, const char* field,
                                     double* number) {
  return guard([&] {
    double& result = *required(number, "number");
    with_field<false>(recipe, field, [&](auto& member) { result = detail::number_of(member); });
  });
}

ferry_status ferry_recipe_set_number(ferry_recipe* recipe, const char* field, double number) {
  return guard([&] {
    with_field<false>(recipe, field, [&]<typename T>(T& member) {
      if (!can_hold<T>(number)) refuse("the recipe's \"{}\" cannot be {}", field, number);
      detail::assign(member, number);
    });
  });
}

ferry_status ferry_recipe_get_texts(const ferry_recipe* recipe, const char* field,
                                    ferry_texts** texts) {
  return hand_over(texts, [&] {
    detail::Texts list;
    with_field<true>(recipe, field, [&](auto& member) { list = detail::texts_of(member); });
    return std::make_unique<OwnedTexts>(std::move(list));
  });
}

ferry_status ferry_recipe_set_texts(ferry_recipe* recipe, const char* field,
                                    const ferry_texts* texts) {
  return guard([&] {
    const ferry_texts list = versioned(texts, "texts");
    with_field<true>(recipe, field, [&]<typename T>(T& member) {
      if (!std::is_same_v<T, detail::Texts> && list.count != 1)
        refuse("the recipe's \"{}\" is one text, not {}", field, list.count);
      detail::assign(member, texts_of(list, "texts"));
    });
  });
}
