#include "arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <limits>
#include <memory>

#include "base/error.h"
#include "base/packing.h"
#include "base/tensor.h"
#include "formats/npy.h"

namespace ferry::python {
namespace {

using ReadBytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig>;

nb::object numpy() { return nb::module_::import_("numpy"); }

nb::object dtype_of(ElementType type) {
  if (is_numpy_type(type)) return nb::cast(to_string(type));
  try {
    return nb::module_::import_("ml_dtypes").attr(std::string(to_string(type)).c_str());
  } catch (const nb::python_error&) {
    refuse("NumPy has no {} of its own; run `pip install ml_dtypes`", to_string(type));
  }
}

}  // namespace

// Arrays cross as plain bytes, since neither DLPack nor the buffer protocol has every type.
Tensor to_tensor(nb::handle value) {
  nb::object array = numpy().attr("asarray")(value, nb::arg("order") = "C");
  const nb::object dtype = array.attr("dtype");
  const auto name = nb::cast<std::string>(dtype.attr("name"));
  const auto type = element_type_named(name);
  if (!type) refuse("got an array of {}, expected numbers", name);
  if (!nb::cast<bool>(dtype.attr("isnative")) ||
      !nb::cast<bool>(array.attr("flags").attr("aligned"))) {
    array = array.attr("astype")(dtype.attr("newbyteorder")("="));
  }
  const auto shape = nb::cast<Shape>(array.attr("shape"));
  const auto bytes = std::make_shared<ReadBytes>(
      nb::cast<ReadBytes>(array.attr("reshape")(-1).attr("view")("uint8")));
  if (bits_per_element(*type) < 8) return pack_bytes(Tensor::view(bytes->data(), shape), *type);
  return Tensor::view(*type, shape, bytes->data(), bytes);
}

Tensors to_tensors(const std::map<std::string, nb::object>& inputs) {
  Tensors tensors;
  for (const auto& [name, array] : inputs) {
    tensors[name] = about(fmt::format("input \"{}\"", name), [&] { return to_tensor(array); });
  }
  return tensors;
}

nb::object to_array(const Tensor& tensor) {
  const nb::object dtype = dtype_of(tensor.type());
  if (tensor.size() == 0) return numpy().attr("empty")(tensor.shape(), dtype);
  auto* kept = new Tensor(bits_per_element(tensor.type()) < 8 ? unpack_bytes(tensor) : tensor);
  const nb::capsule owner(kept, [](void* data) noexcept { delete static_cast<Tensor*>(data); });
  const nb::ndarray<nb::numpy, std::uint8_t> bytes(kept->data(), {kept->byte_size()}, owner);
  return nb::cast(bytes).attr("view")(dtype).attr("reshape")(tensor.shape());
}

nb::object to_array(Image image) {
  const auto kept = std::make_shared<Image>(std::move(image));
  const Shape shape = {kept->height, kept->width, 3};
  return to_array(kept->deep_pixels.empty()
                      ? Tensor::view(ElementType::uint8, shape, kept->pixels.data(), kept)
                      : Tensor::view(ElementType::uint16, shape, kept->deep_pixels.data(), kept));
}

ImageView to_image_view(const Tensor& pixels) {
  const Shape& shape = pixels.shape();
  const std::int64_t channels = shape.size() == 2 ? 1 : shape.size() == 3 ? shape[2] : 0;
  const bool is_deep = pixels.type() == ElementType::uint16;
  if ((pixels.type() != ElementType::uint8 && !is_deep) ||
      (channels != 1 && channels != 3 && channels != 4) ||
      std::max(shape[0], shape[1]) > std::numeric_limits<int>::max()) {
    refuse(
        "an image is a uint8 or uint16 array of shape [height,width] or [height,width,3 or 4], "
        "got {}; "
        "pass RGB pixels, or give a preprocessed tensor to run",
        describe(pixels));
  }
  using enum PixelFormat;
  return {.pixels = is_deep ? nullptr : pixels.values<std::uint8_t>().data(),
          .width = static_cast<int>(shape[1]),
          .height = static_cast<int>(shape[0]),
          .format = channels == 1   ? grey
                    : channels == 3 ? rgb
                                    : rgba,
          .deep_pixels = is_deep ? pixels.values<std::uint16_t>().data() : nullptr};
}

}  // namespace ferry::python
