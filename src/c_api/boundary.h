// What every function of the C interface does: catch, and read the caller's structs with care.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/error.h"
#include "ferry/c_api.h"
#include "ferry/detail/calls.h"
#include "ferry/recipe.h"
#include "image/source.h"

struct ferry_recipe {
  ferry::Recipe value;
};

namespace ferry::c_api {

/// Keeps the message of the exception that is being handled.
ferry_status status_of_exception() noexcept;

template <typename Action>
ferry_status guard(Action action) noexcept {
  try {
    action();
    return FERRY_OK;
  } catch (...) {
    return status_of_exception();
  }
}

template <typename T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse("{} is NULL", name);
  return pointer;
}

/// `make` gives a unique_ptr for each of `count` places. They are all NULL unless it succeeds.
template <typename T, typename Make>
ferry_status hand_over_all(T** places, std::size_t count, Make make) noexcept {
  return guard([&] {
    if (count > 0) std::fill_n(required(places, "the place for the result"), count, nullptr);
    auto made = make();
    for (std::size_t i = 0; i < count; ++i) places[i] = made[i].release();
  });
}

template <typename T, typename Make>
ferry_status hand_over(T** place, Make make) noexcept {
  return hand_over_all(place, 1, [&] { return std::array{make()}; });
}

/// Copies element `index` of an array of the caller's structs, which may be of another version.
void copy_versioned(const void* array, std::size_t index, const char* name, void* into,
                    std::size_t size);

template <typename Struct>
Struct versioned(const Struct* array, const char* name, std::size_t index = 0) {
  Struct copy{};
  copy_versioned(array, index, name, &copy, sizeof copy);
  return copy;
}

/// The enumerator with this number, where `first` is that of the first of `count`.
template <typename Enum>
Enum choice(std::int32_t number, std::size_t count, const char* name, std::int32_t first = 0) {
  const std::int32_t last = first + static_cast<std::int32_t>(count) - 1;
  if (number < first || number > last)
    refuse("{} is {}, expected {} to {}", name, number, first, last);
  return static_cast<Enum>(number - first);
}

std::vector<std::string> texts_of(const ferry_texts& list, const char* name);
Shape shape_of(const ferry_tensor& tensor);
ImageSource source_of(const ferry_image& image);

struct OwnedTensor : ferry_tensor {
  OwnedTensor(std::string own_name, Tensor own_tensor, std::string own_memory = {});

  std::string kept_name, kept_memory;
  Tensor kept;
};

}  // namespace ferry::c_api
