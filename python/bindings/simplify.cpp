#include "passes/simplify/simplify.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "calls.h"
#include "graph/onnx/io.h"
#include "passes/simplify/report.h"
#include "simplify.h"

namespace ferry::python {
namespace {

namespace fs = std::filesystem;

nb::tuple to_python(const SimplifyReport& report) {
  return json_and_text(passes::to_json_text(report), passes::to_text(report));
}

nb::tuple simplify_file(const fs::path& input, const fs::path& output,
                        const SimplifyOptions& options) {
  return to_python(without_gil([&] { return simplify(input, output, options); }));
}

nb::tuple simplify_bytes(const nb::bytes& model, const fs::path& output,
                         const SimplifyOptions& options) {
  const Bytes bytes = {static_cast<const std::uint8_t*>(model.data()), model.size()};
  // The caller holds the bytes until the result is written, so the weights need no copy.
  const std::shared_ptr<const void> borrowed(bytes.data(), [](const void*) {});
  return to_python(without_gil([&] {
    return passes::simplify_to_file(graph::parse_onnx(bytes, fs::current_path(), borrowed), {},
                                    output, options);
  }));
}

void add_sample(SimplifyOptions& options, const std::map<std::string, nb::object>& arrays) {
  options.samples.push_back(to_tensors(arrays));
}

}  // namespace

void bind_simplify(nb::module_& module) {
  nb::class_<SimplifyOptions>(module, "SimplifyOptions")
      .def(nb::init<>())
      .def_rw("shapes", &SimplifyOptions::shapes)
      .def_rw("opset", &SimplifyOptions::opset)
      .def_rw("outputs", &SimplifyOptions::outputs)
      .def_rw("unused_outputs", &SimplifyOptions::unused_outputs)
      .def_rw("skip", &SimplifyOptions::skip)
      .def_rw("fold_constants", &SimplifyOptions::fold_constants)
      .def_rw("largest_folded_bytes", &SimplifyOptions::largest_folded_bytes)
      .def_rw("optimize", &SimplifyOptions::optimize)
      .def_rw("infer_shapes", &SimplifyOptions::infer_shapes)
      .def_rw("mutable_initializers", &SimplifyOptions::mutable_initializers)
      .def_rw("external_data", &SimplifyOptions::external_data)
      .def_rw("data", &SimplifyOptions::data)
      .def_rw("test_shapes", &SimplifyOptions::test_shapes)
      .def_rw("sample_count", &SimplifyOptions::sample_count)
      .def_rw("threads", &SimplifyOptions::threads)
      .def("add_sample", &add_sample)
      .def_rw("recipe", &SimplifyOptions::recipe);
  module.def("parse_byte_size", &parse_byte_size);
  module.def("simplify_file", &simplify_file);
  module.def("simplify_bytes", &simplify_bytes);
}

}  // namespace ferry::python
