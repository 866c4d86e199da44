#pragma once

#include <nanobind/nanobind.h>

namespace ferry::python {

void bind_export(nanobind::module_& module);

}  // namespace ferry::python
