#include "steps.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "calls.h"
#include "passes/optimize/report.h"
#include "passes/prune/report.h"
#include "passes/quantize/report.h"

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
      .def_rw("recipe", &AccuracyOptions::recipe)
      .def_rw("meaning", &AccuracyOptions::meaning)
      .def_rw("max_error", &AccuracyOptions::max_error);
}

/// Binds the function, and the options that every step has.
template <auto step, typename StepOptions>
nb::class_<StepOptions> bind_step(nb::module_& module, const char* name, const char* options_name) {
  nb::class_<StepOptions> bound(module, options_name);
  bound.def(nb::init<>())
      .def_rw("accuracy", &StepOptions::accuracy)
      .def_rw("shapes", &StepOptions::shapes)
      .def_rw("force", &StepOptions::force)
      .def_rw("provider", &StepOptions::provider)
      .def_rw("threads", &StepOptions::threads);
  module.def(name, [](const std::filesystem::path& input, const std::filesystem::path& output,
                      const StepOptions& options) {
    const auto report = without_gil([&] { return step(input, output, options); });
    return json_and_text(passes::to_json_text(report), passes::to_text(report));
  });
  return bound;
}

}  // namespace

void bind_steps(nb::module_& module) {
  bind_accuracy_options(module);
  bind_step<optimize, OptimizeOptions>(module, "optimize_file", "OptimizeOptions")
      .def_rw("target", &OptimizeOptions::target)
      .def_rw("skip", &OptimizeOptions::skip)
      .def_rw("level", &OptimizeOptions::level)
      .def_rw("fp16", &OptimizeOptions::fp16)
      .def_rw("keep_float", &OptimizeOptions::keep_float);
  bind_step<quantize, QuantizeOptions>(module, "quantize_file", "QuantizeOptions")
      .def_rw("mode", &QuantizeOptions::mode)
      .def_rw("ranges", &QuantizeOptions::ranges)
      .def_rw("percentile", &QuantizeOptions::percentile)
      .def_rw("rounding", &QuantizeOptions::rounding)
      .def_rw("reduce_range", &QuantizeOptions::reduce_range)
      .def_rw("keep_float", &QuantizeOptions::keep_float)
      .def_rw("target", &QuantizeOptions::target);
  bind_step<prune, PruneOptions>(module, "prune_file", "PruneOptions")
      .def_rw("speedup", &PruneOptions::speedup)
      .def_rw("measure", &PruneOptions::measure)
      .def_rw("curve_points", &PruneOptions::curve_points);
}

}  // namespace ferry::python
