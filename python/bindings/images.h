#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>

#include <optional>
#include <variant>

#include "arrays.h"
#include "base/error.h"
#include "calls.h"
#include "image/decode/decode.h"
#include "image/view.h"

namespace ferry::python {

/// A path, a file's bytes, an array of pixels, or a Frame. Construction needs the GIL; `view` does
/// not.
class ImageArgument {
 public:
  explicit ImageArgument(nb::handle value) {
    if (nb::isinstance<nb::bytes>(value)) {
      source_ = nb::borrow<nb::bytes>(value);
    } else if (nb::isinstance<nb::str>(value) || nb::hasattr(value, "__fspath__")) {
      std::filesystem::path path;
      if (!nb::try_cast(value, path)) refuse("{} is not a valid path", nb::repr(value).c_str());
      source_ = path;
    } else if (nb::hasattr(value, "_frame_format")) {
      frame_ = parse_frame_format(nb::cast<std::string>(value.attr("_frame_format")));
      frame_->stride = nb::cast<std::size_t>(value.attr("stride"));
      source_ = to_tensor(value.attr("_bytes"));
    } else if (nb::hasattr(value, "rgba")) {
      source_ = to_tensor(value.attr("rgba"));
      has_alpha_ = true;
    } else {
      source_ = to_tensor(value);
    }
  }

  /// The view is of the caller's array, or of `decoded`.
  ImageView view(const DecodeOptions& options, Image& decoded) const {
    if (const auto* pixels = std::get_if<Tensor>(&source_)) {
      if (frame_) return frame_in(pixels->values<std::uint8_t>(), *frame_);
      ImageView view = to_image_view(*pixels);
      view.has_alpha = has_alpha_;
      return view;
    }
    const auto* path = std::get_if<std::filesystem::path>(&source_);
    decoded = path ? decode_file(*path, options)
                   : decode_bytes(bytes_of(std::get<nb::bytes>(source_)), options);
    return decoded;
  }

 private:
  std::variant<Tensor, std::filesystem::path, nb::bytes> source_;
  std::optional<ImageView> frame_;
  bool has_alpha_ = false;
};

void bind_images(nb::module_& module);

}  // namespace ferry::python
