#include "ferry/optimize.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "optimize.h"
#include "passes/optimize/report.h"

namespace ferry::python {

namespace nb = nanobind;

void bind_optimize(nb::module_& module) {
  nb::class_<OptimizeOptions>(module, "OptimizeOptions")
      .def(nb::init<>())
      .def_rw("target", &OptimizeOptions::target)
      .def_rw("skip", &OptimizeOptions::skip)
      .def_rw("level", &OptimizeOptions::level)
      .def_rw("fp16", &OptimizeOptions::fp16)
      .def_rw("keep_float", &OptimizeOptions::keep_float)
      .def_rw("accuracy", &OptimizeOptions::accuracy)
      .def_rw("shapes", &OptimizeOptions::shapes)
      .def_rw("force", &OptimizeOptions::force)
      .def_rw("provider", &OptimizeOptions::provider)
      .def_rw("threads", &OptimizeOptions::threads);
  // The report as JSON and as text. The text may hold names that are not UTF-8.
  module.def(
      "optimize_file", [](const std::filesystem::path& input, const std::filesystem::path& output,
                          const OptimizeOptions& options) {
        const OptimizeReport report = [&] {
          const nb::gil_scoped_release release;
          return optimize(input, output, options);
        }();
        const std::string text = passes::to_text(report);
        return nb::make_tuple(passes::to_json_text(report), nb::bytes(text.data(), text.size()));
      });
}

}  // namespace ferry::python
