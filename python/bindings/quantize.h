// quantize and prune, which trade accuracy for speed.
#pragma once

#include <nanobind/nanobind.h>

namespace ferry::python {

void bind_quantize(nanobind::module_& module);
void bind_prune(nanobind::module_& module);

}  // namespace ferry::python
