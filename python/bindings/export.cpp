// What export shares with the other commands: the rule for agreement, and the writer.
#include "export.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "calls.h"
#include "data/labelling.h"
#include "data/other_scales.h"
#include "data/sources.h"
#include "image/geometry.h"
#include "steps/exported_model.h"

namespace ferry::python {
namespace {

using Arrays = std::map<std::string, nb::object>;
using steps::ExportedModel;

Arrays to_arrays(const Tensors& tensors) {
  Arrays arrays;
  for (const auto& [name, tensor] : tensors) arrays[name] = to_array(tensor);
  return arrays;
}

Arrays run(ExportedModel& model, const nb::bytes& title, const Arrays& arrays) {
  const Tensors inputs = to_tensors(arrays);
  const std::string text(title.c_str(), title.size());
  return to_arrays(without_gil([&] { return model.run(text, inputs); }));
}

/// How the output exceeds the tolerance (empty if it does not), and the largest error.
nb::tuple compare(const ExportedModel& model, const std::string& output, const Arrays& inputs,
                  nb::handle expected, nb::handle actual) {
  const verification::Difference difference =
      model.compare(output, to_tensors(inputs), to_tensor(expected), to_tensor(actual));
  return nb::make_tuple(difference.excess, difference.largest);
}

/// Each scale's title, with the inputs at that scale.
nb::list at_other_scales(const Arrays& inputs) {
  nb::list all;
  for (const verification::OtherScale& scale : verification::other_scales()) {
    all.append(
        nb::make_tuple(std::string(scale.title), to_arrays(scale.applied_to(to_tensors(inputs)))));
  }
  return all;
}

/// For x and then y: the tensor's size, the leading padding, the image's extent in the tensor, and
/// the source coordinates where that begins and ends.
nb::tuple axes_of(int width, int height, const Recipe& recipe) {
  const auto tuple_of = [](const Axis& axis) {
    const double before = std::max<double>(axis.offset, axis.to_tensor(0));
    const double end = std::min<double>(axis.offset + axis.count, axis.to_tensor(axis.image));
    return nb::make_tuple(axis.size, before, end - before, axis.to_image(before),
                          axis.to_image(end));
  };
  const Geometry geometry = geometry_of(width, height, recipe);
  return nb::make_tuple(tuple_of(geometry.x), tuple_of(geometry.y));
}

using Paths = std::vector<std::filesystem::path>;

bool has_one_class_each(const Paths& data, const Paths& tables, std::vector<std::string> names,
                        std::size_t count) {
  return verification::has_one_class_each(names_of(data), names_of(tables),
                                          {std::move(names), count});
}

}  // namespace

void bind_export(nb::module_& module) {
  nb::class_<OutputWriter>(module, "OutputWriter")
      .def(nb::init<>())
      .def("protect", &OutputWriter::protect)
      .def("protect_data",
           [](OutputWriter& writer, const std::vector<std::filesystem::path>& data) {
             verification::protect_data(writer, names_of(data), std::nullopt);
           })
      .def("check", &OutputWriter::check);
  const auto without_gil = nb::call_guard<nb::gil_scoped_release>();
  nb::class_<ExportedModel>(module, "ExportedModel")
      .def(nb::init<const std::filesystem::path&>(), without_gil)
      .def("open", &ExportedModel::open, without_gil)
      .def("run", &run)
      .def("compare", &compare)
      .def("is_decided", [](const ExportedModel& model,
                            const std::string& output) { return model.traits(output).is_decided; })
      .def("cover", [](ExportedModel& model, const Arrays& outputs,
                       bool is_real) { model.coverage().add(to_tensors(outputs), is_real); })
      .def("blank_outputs", [](ExportedModel& model) { return model.coverage().blank_outputs(); })
      .def("why_empty", [](ExportedModel& model) { return model.coverage().why_empty(); })
      .def("settle_recipe", &ExportedModel::settle_recipe, without_gil)
      .def("check_default_run", &ExportedModel::check_default_run, without_gil)
      .def("write", &ExportedModel::write, without_gil);
  module.def("at_other_scales", &at_other_scales);
  module.def("geometry_of", &axes_of);
  module.def("has_one_class_each", &has_one_class_each);
}

}  // namespace ferry::python
