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
  std::vector<std::string> texts(list->count);
  for (std::size_t i = 0; i < texts.size(); ++i) texts[i].assign(list->texts[i], list->sizes[i]);
  return texts;
}

template <typename Struct>
Struct blank() {
  Struct result{};
  result.struct_size = sizeof result;
  return result;
}

/// The strings must outlive it.
class TextList : public ferry_texts {
 public:
  explicit TextList(const std::vector<std::string>& strings) : ferry_texts(blank<ferry_texts>()) {
    for (const std::string& text : strings) {
      pointers_.push_back(text.c_str());
      sizes_.push_back(text.size());
    }
    count = strings.size();
    texts = pointers_.data();
    sizes = sizes_.data();
  }
  TextList(const TextList&) = delete;
  TextList& operator=(const TextList&) = delete;

 private:
  std::vector<const char*> pointers_;
  std::vector<std::size_t> sizes_;
};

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
