#pragma once

#include <nanobind/nanobind.h>

namespace ferry::python {

void bind_data(nanobind::module_& module);

}  // namespace ferry::python
