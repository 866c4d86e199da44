// ferry._core: low-level bindings. The Python package wraps them in the public API.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <array>

#include "backends/ort/providers.h"
#include "backends/ort/providers/discovery.h"
#include "base/error.h"
#include "bridge/interpreter.h"
#include "calls.h"
#include "data.h"
#include "export.h"
#include "images.h"
#include "model.h"
#include "os/paths.h"
#include "steps.h"

namespace ferry::python {
namespace {

namespace nb = nanobind;

void translate_error(const std::exception_ptr& exception, void* type) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    constexpr std::array kinds = {"bad_input", "failed", "no_resources", "internal"};
    const nb::object raised = nb::handle(static_cast<PyObject*>(type))(text_of(error.what()));
    raised.attr("_kind") = kinds.at(static_cast<std::size_t>(error.kind()));  // For _bridge.py.
    PyErr_SetObject(static_cast<PyObject*>(type), raised.ptr());
  }
}

}  // namespace
}  // namespace ferry::python

NB_MODULE(_core, module) {  // NOLINT: the macro's names and parameters are nanobind's.
  using namespace ferry::python;
  // A program may keep a model in a global until it exits; that is no leak to warn of.
  nb::set_leak_warnings(false);
  const nb::object python = nb::module_::import_("sys").attr("executable");
  if (!python.is_none()) ferry::set_host_python(nb::cast<std::filesystem::path>(python));
  ferry::use_python(ferry::python_interpreter());
  module.attr("__version__") = FERRY_VERSION;
  module.attr("PLUGIN_NAME") = ferry::plugin_name;
  module.def("plugin_path", [] { return ferry::plain_form(ferry::plugin_path()); });

  PyObject* error = PyErr_NewExceptionWithDoc(
      "ferry.Error", "Bad input, or a check or a run that failed.", PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(error);
  nb::register_exception_translator(translate_error, error);

  bind_images(module);
  bind_model(module);
  bind_steps(module);
  bind_data(module);
  bind_export(module);
}
