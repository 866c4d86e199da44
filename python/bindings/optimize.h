#pragma once

#include <nanobind/nanobind.h>

namespace ferry::python {

void bind_optimize(nanobind::module_& module);

}  // namespace ferry::python
