#include "ferry/quantize.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "passes/prune/report.h"
#include "passes/quantize/report.h"
#include "quantize.h"

namespace ferry::python {
namespace {

using Paths = std::vector<std::filesystem::path>;

/// Through paths, since a file's name need not be UTF-8.
std::vector<std::string> to_strings(const Paths& paths) { return {paths.begin(), paths.end()}; }

void bind_accuracy_options(nb::module_& module) {
  nb::class_<AccuracyOptions>(module, "AccuracyOptions")
      .def(nb::init<>())
      .def_rw("max_drop", &AccuracyOptions::max_drop)
      .def("set_files",
           [](AccuracyOptions& options, const Paths& data, const Paths& test, const Paths& labels) {
             options.data = to_strings(data);
             options.test_data = to_strings(test);
             options.labels = to_strings(labels);
           })
      .def("add_sample",
           [](AccuracyOptions& options, const std::map<std::string, nb::object>& arrays) {
             options.samples.push_back(to_tensors(arrays));
           })
      .def("set_recipe", [](AccuracyOptions& options, const std::string& json) {
        options.recipe = Recipe::from_json(json);
      });
}

/// The report as JSON and as text. The text may hold names that are not UTF-8.
template <auto step, typename StepOptions>
nb::tuple run_step(const std::filesystem::path& input, const std::filesystem::path& output,
                   const StepOptions& options) {
  const auto report = [&] {
    const nb::gil_scoped_release release;
    return step(input, output, options);
  }();
  const std::string text = passes::to_text(report);
  return nb::make_tuple(passes::to_json_text(report), nb::bytes(text.data(), text.size()));
}

}  // namespace

void bind_quantize(nb::module_& module) {
  bind_accuracy_options(module);
  nb::class_<QuantizeOptions>(module, "QuantizeOptions")
      .def(nb::init<>())
      .def_rw("mode", &QuantizeOptions::mode)
      .def_rw("ranges", &QuantizeOptions::ranges)
      .def_rw("percentile", &QuantizeOptions::percentile)
      .def_rw("rounding", &QuantizeOptions::rounding)
      .def_rw("reduce_range", &QuantizeOptions::reduce_range)
      .def_rw("keep_float", &QuantizeOptions::keep_float)
      .def_rw("target", &QuantizeOptions::target)
      .def_rw("accuracy", &QuantizeOptions::accuracy)
      .def_rw("shapes", &QuantizeOptions::shapes)
      .def_rw("force", &QuantizeOptions::force)
      .def_rw("provider", &QuantizeOptions::provider)
      .def_rw("threads", &QuantizeOptions::threads);
  module.def("quantize_file", &run_step<quantize, QuantizeOptions>);
}

void bind_prune(nb::module_& module) {
  nb::class_<PruneOptions>(module, "PruneOptions")
      .def(nb::init<>())
      .def_rw("speedup", &PruneOptions::speedup)
      .def_rw("measure", &PruneOptions::measure)
      .def_rw("curve_points", &PruneOptions::curve_points)
      .def_rw("accuracy", &PruneOptions::accuracy)
      .def_rw("shapes", &PruneOptions::shapes)
      .def_rw("force", &PruneOptions::force)
      .def_rw("provider", &PruneOptions::provider)
      .def_rw("threads", &PruneOptions::threads);
  module.def("prune_file", &run_step<prune, PruneOptions>);
}

}  // namespace ferry::python
