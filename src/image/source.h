#pragma once

#include <filesystem>
#include <variant>

#include "ferry/image.h"
#include "image/decode/decode.h"

namespace ferry {

/// Pixels, a file, or a file's bytes.
using ImageSource = std::variant<ImageView, std::filesystem::path, Bytes>;

/// The view is of the source's own pixels, or of `decoded`.
inline ImageView pixels_of(const ImageSource& source, const DecodeOptions& options,
                           Image& decoded) {
  if (const auto* view = std::get_if<ImageView>(&source)) return *view;
  const auto* path = std::get_if<std::filesystem::path>(&source);
  decoded = path ? decode_file(*path, options) : decode_bytes(std::get<Bytes>(source), options);
  return decoded;
}

}  // namespace ferry
