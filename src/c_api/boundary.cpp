#include "c_api/boundary.h"

#include <algorithm>
#include <cstring>

#include "base/log.h"

namespace ferry::c_api {
namespace {

thread_local std::string last_message;
thread_local const char* last_error = "";

ferry_status keep(ferry_status status, const char* mark, const char* message) noexcept {
  try {
    last_error = last_message.assign(mark).append(message).c_str();
  } catch (const std::exception&) {
    last_error = no_memory_mark;
  }
  return status;
}

}  // namespace

ferry_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return keep(FERRY_BAD_INPUT + static_cast<int>(error.kind()), "", error.what());
  } catch (const std::bad_alloc&) {
    return keep(FERRY_NO_RESOURCES, no_memory_mark, "");
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::illegal_byte_sequence)
      return keep(FERRY_BAD_INPUT, "", "a path is not UTF-8; convert it from the code page first");
    return keep(FERRY_FAILED, "", error.what());
  } catch (const std::exception& error) {
    return keep(FERRY_INTERNAL, internal_error_mark, error.what());
  } catch (...) {
    return keep(FERRY_INTERNAL, internal_error_mark, "an exception of an unknown type");
  }
}

void copy_versioned(const void* array, std::size_t index, const char* name, void* into,
                    std::size_t size) {
  constexpr std::size_t largest = 4096;
  const std::size_t given = *static_cast<const std::size_t*>(required(array, name));
  if (given <= sizeof given || given > largest || given % sizeof given != 0)
    refuse("the struct_size of {} is {}; set it to the size of the struct", name, given);
  const char* start = static_cast<const char*>(array) + index * given;
  if (std::any_of(start + std::min(given, size), start + given, std::identity()))
    refuse("{} sets a member that ferry {} does not have; upgrade ferry", name, FERRY_VERSION);
  std::memcpy(into, start, std::min(given, size));
}

std::vector<std::string> texts_of(const ferry_texts& list, const char* name) {
  std::vector<std::string> copies;
  for (std::size_t i = 0; i < list.count; ++i) {
    const char* text = required(required(list.texts, name)[i], name);
    copies.emplace_back(text, list.sizes != nullptr ? list.sizes[i] : std::strlen(text));
  }
  return copies;
}

Shape shape_of(const ferry_tensor& tensor) {
  if (tensor.rank < 0) refuse("a tensor's rank is {}, expected 0 or more", tensor.rank);
  if (tensor.rank > 0) required(tensor.shape, "a tensor's shape");
  return {tensor.shape, tensor.shape + tensor.rank};
}

ImageSource source_of(const ferry_image& image) {
  const bool has_pixels = image.pixels != nullptr || image.deep_pixels != nullptr;
  const bool is_encoded = image.encoded != nullptr;
  if (int{image.path != nullptr} + int{is_encoded} + int{has_pixels} > 1)
    refuse("an image has more than one of path, encoded and pixels; set only one");
  if (image.path != nullptr) return detail::path_from_utf8(image.path);
  if (is_encoded) return Bytes(image.encoded, image.encoded_size);
  return ImageView{
      .pixels = image.pixels,
      .width = image.width,
      .height = image.height,
      .format = choice<PixelFormat>(image.format, FERRY_YUYV + 1, "an image's format"),
      .stride = image.stride,
      .has_alpha = image.has_alpha != 0,
      .deep_pixels = image.deep_pixels,
      .size = image.size,
      .matrix = choice<ColorMatrix>(image.matrix, FERRY_BT709_FULL + 1, "an image's matrix"),
      .depth = image.depth,
      .chroma = image.chroma,
      .second_chroma = image.second_chroma,
      .chroma_stride = image.chroma_stride};
}

OwnedTensor::OwnedTensor(std::string own_name, Tensor own_tensor, std::string own_memory)
    : ferry_tensor{sizeof(ferry_tensor)},
      kept_name(std::move(own_name)),
      kept_memory(std::move(own_memory)),
      kept(std::move(own_tensor)) {
  name = kept_name.c_str();
  type = static_cast<std::int32_t>(kept.type());
  rank = static_cast<std::int32_t>(kept.shape().size());
  shape = kept.shape().data();
  data = kept.data();
  if (!kept_memory.empty()) memory = kept_memory.c_str();
}

}  // namespace ferry::c_api

const char* ferry_last_error() { return ferry::c_api::last_error; }

const char* ferry_version() { return FERRY_VERSION; }

void ferry_set_log(ferry_log_function function, void* context, int32_t least_level) {
  ferry::log::redirect(function, context, least_level);
}

void ferry_tensor_release(ferry_tensor* tensor) {
  delete static_cast<ferry::c_api::OwnedTensor*>(tensor);
}
