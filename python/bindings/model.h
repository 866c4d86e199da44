#pragma once

#include <nanobind/nanobind.h>

namespace ferry::python {

void bind_model(nanobind::module_& module);

}  // namespace ferry::python
