// How the C++ headers call the C interface.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "ferry/c_api.h"
#include "ferry/error.h"

namespace ferry::detail {

inline void check(ferry_status status) {
  if (status != FERRY_OK)
    throw Error(ferry_last_error(), static_cast<Error::Kind>(status - FERRY_BAD_INPUT));
}

struct Release {
  void operator()(ferry_answer* answer) const { ferry_answer_release(answer); }
  void operator()(ferry_image* image) const { ferry_image_release(image); }
  void operator()(ferry_model* model) const { ferry_model_release(model); }
  void operator()(ferry_recipe* recipe) const { ferry_recipe_release(recipe); }
  void operator()(ferry_tensor* tensor) const { ferry_tensor_release(tensor); }
  void operator()(ferry_texts* texts) const { ferry_texts_release(texts); }
};

template <typename T>
using Owned = std::unique_ptr<T, Release>;

/// What a function leaves in its last argument.
template <typename T, typename Function, typename... Arguments>
Owned<T> make(Function function, Arguments... arguments) {
  T* made = nullptr;
  check(function(arguments..., &made));
  return Owned<T>(made);
}

template <typename Function, typename... Arguments>
std::vector<std::string> texts_from(Function function, Arguments... arguments) {
  const auto list = make<ferry_texts>(function, arguments...);
  return {list->texts, list->texts + list->count};
}

template <typename Struct>
Struct blank() {
  Struct result{};
  result.struct_size = sizeof result;
  return result;
}

inline std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

inline std::string to_utf8(const std::filesystem::path& path) {
  const auto text = path.u8string();
  return {text.begin(), text.end()};
}

inline std::filesystem::path path_from_utf8(const std::string& text) {
#ifdef __cpp_lib_char8_t
  return std::u8string(text.begin(), text.end());
#else
  return std::filesystem::u8path(text);
#endif
}

}  // namespace ferry::detail
