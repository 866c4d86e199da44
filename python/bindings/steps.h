// optimize, quantize and prune, which make a model faster within an accuracy budget.
#pragma once

#include <nanobind/nanobind.h>

namespace ferry::python {

void bind_steps(nanobind::module_& module);

}  // namespace ferry::python
