// NumPy arrays as tensors and images, and back. Memory is shared wherever its layout allows.
#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <string>

#include "ferry/image.h"
#include "ferry/tensor.h"

namespace ferry::python {

namespace nb = nanobind;

/// Takes whatever numpy.asarray does. The tensor keeps the array alive.
Tensor to_tensor(nb::handle value);
Tensors to_tensors(const std::map<std::string, nb::object>& inputs);

nb::object to_array(const Tensor& tensor);
nb::object to_array(Image image);

/// A view of a uint8 or uint16 tensor of shape [height,width] or [height,width,1, 3 or 4].
ImageView to_image_view(const Tensor& pixels);

}  // namespace ferry::python
