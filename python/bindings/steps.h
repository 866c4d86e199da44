// Bindings for the steps and tools, and the declarations of their options and reports.
#pragma once

#include <nanobind/nanobind.h>

namespace ferry::python {

void bind_steps(nanobind::module_& module);

}  // namespace ferry::python
