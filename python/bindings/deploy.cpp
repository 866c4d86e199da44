#include "deploy/deploy.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "calls.h"
#include "data/labelling.h"
#include "deploy.h"
#include "deploy/report.h"

namespace ferry::python {

namespace nb = nanobind;

namespace {

namespace fs = std::filesystem;

nb::tuple report_of(const std::function<DeployReport()>& work) {
  const DeployReport report = without_gil(work);
  return json_and_text(deployment::to_json_text(report), deployment::to_text(report));
}

nb::tuple deploy_file(const fs::path& source, const fs::path& folder,
                      const DeployOptions& options) {
  return report_of([&] { return deploy(source, folder, options); });
}

nb::tuple deploy_exported(const fs::path& source, const fs::path& file, const std::string& json,
                          double seconds, const fs::path& folder, const DeployOptions& options) {
  return report_of([&] {
    deployment::Made made = deployment::exported(json);
    made.step.seconds = seconds;
    return deployment::deploy_exported(source, file, std::move(made), folder, options);
  });
}

}  // namespace

void bind_deploy(nb::module_& module) {
  nb::class_<DeployOptions>(module, "DeployOptions")
      .def(nb::init<>())
      .def_rw("opset", &DeployOptions::opset)
      .def_rw("shapes", &DeployOptions::shapes)
      .def_rw("accuracy", &DeployOptions::accuracy)
      .def_rw("target", &DeployOptions::target)
      .def_rw("runtime", &DeployOptions::runtime)
      .def_rw("precisions", &DeployOptions::precisions)
      .def_rw("speedup", &DeployOptions::speedup)
      .def_rw("include_samples", &DeployOptions::include_samples)
      .def_rw("force", &DeployOptions::force)
      .def_rw("providers", &DeployOptions::providers)
      .def_rw("threads", &DeployOptions::threads)
      .def_rw("seconds", &DeployOptions::seconds);
  module.def("is_onnx_file", [](const fs::path& path) { return deployment::is_onnx_file(path); });
  module.def("is_label_table", [](const fs::path& path) {
    return verification::sort_label_files({path}).names.empty();
  });
  module.def("check_deploy", &deployment::check_request);
  module.def("deploy_file", &deploy_file);
  module.def("deploy_exported", &deploy_exported);
}

}  // namespace ferry::python
