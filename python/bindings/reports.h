// verify, inspect, bundle and convert, which take files and give a report.
#pragma once

#include <nanobind/nanobind.h>

namespace ferry::python {

void bind_reports(nanobind::module_& module);

}  // namespace ferry::python
