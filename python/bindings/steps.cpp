#include "steps.h"

#include <nanobind/stl/string_view.h>

#include "analysis/read.h"
#include "base/byte_size.h"
#include "calls.h"
#include "compare/report.h"
#include "data/labelling.h"
#include "declarations.h"
#include "deploy/deploy.h"
#include "deploy/export.h"
#include "deploy/report.h"
#include "evaluate/report.h"
#include "inspect/report.h"
#include "options.h"
#include "steps/optimize_report.h"
#include "steps/prune_report.h"
#include "steps/quantize_report.h"
#include "steps/simplify.h"
#include "steps/simplify_report.h"
#include "targets/bundle/report.h"
#include "targets/convert/report.h"

namespace ferry::python {
namespace {

namespace nb = nanobind;
namespace fs = std::filesystem;

template <typename Report>
using ToText = std::string (*)(const Report&);

/// The report as JSON and as text.
template <typename Options, typename Report>
nb::tuple call(const nb::dict& keywords, ToText<Report> to_text, const auto& work) {
  const auto options = options_from<Options>(keywords);
  const Report report = without_gil([&] { return work(options); });
  return json_and_text(json_text(report), to_text(report));
}

/// Binds `step(input, output, options)` as `name`, and declares NameOptions and NameReport.
template <typename Options, typename Report>
void bind_step(nb::module_& module, Declarations& declared, std::string name,
               ToText<Report> to_text, auto step) {
  module.def(
      name.c_str(),
      [=](const fs::path& input, const std::optional<fs::path>& output, const nb::dict& keywords) {
        return call<Options, Report>(keywords, to_text, [&](const Options& options) {
          return step(input, output.value_or(""), options);
        });
      },
      nb::arg("input"), nb::arg("output").none(), nb::arg("keywords"));
  name[0] = static_cast<char>(std::toupper(name[0]));
  declared.add_options<Options>(name + "Options");
  declared.add_class<Report>(name + "Report");
}

nb::tuple simplify_bytes(const nb::bytes& model, const fs::path& output, const nb::dict& keywords) {
  const Bytes bytes = bytes_of(model);
  // The caller holds the bytes until the result is written, so the weights need no copy.
  const std::shared_ptr<const void> borrowed(bytes.data(), [](const void*) {});
  return call<SimplifyOptions, SimplifyReport>(keywords, steps::to_text, [&](const auto& options) {
    return steps::simplify_to_file(analysis::parse_model(bytes, fs::current_path(), borrowed), {},
                                   output, options);
  });
}

nb::tuple deploy_exported(const fs::path& source, const fs::path& file, const std::string& json,
                          double seconds, const fs::path& folder, const nb::dict& keywords) {
  return call<DeployOptions, DeployReport>(keywords, deployment::to_text, [&](const auto& options) {
    deployment::Made made = deployment::exported(json);
    made.step.seconds = seconds;
    return deployment::deploy_exported(source.string(), file, std::move(made), folder, options);
  });
}

}  // namespace

void bind_steps(nb::module_& module) {
  Declarations declared;
  bind_step<SimplifyOptions, SimplifyReport>(module, declared, "simplify", steps::to_text,
                                             simplify);
  bind_step<OptimizeOptions, OptimizeReport>(module, declared, "optimize", steps::to_text,
                                             optimize);
  bind_step<QuantizeOptions, QuantizeReport>(module, declared, "quantize", steps::to_text,
                                             quantize);
  bind_step<PruneOptions, PruneReport>(module, declared, "prune", steps::to_text, prune);
  bind_step<VerifyOptions, VerifyReport>(module, declared, "verify", verification::to_text, verify);
  bind_step<EvaluateOptions, EvaluateReport>(module, declared, "evaluate", evaluation::to_text,
                                             evaluate);
  bind_step<ConvertOptions, ConvertReport>(module, declared, "convert", conversion::to_text,
                                           convert);
  bind_step<BundleOptions, BundleReport>(module, declared, "bundle", bundling::to_text, bundle);
  bind_step<DeployOptions, DeployReport>(
      module, declared, "deploy", deployment::to_text,
      [](const fs::path& source, const fs::path& folder, const DeployOptions& options) {
        return deploy(source.string(), folder, options);
      });
  bind_step<InspectOptions, InspectReport>(
      module, declared, "inspect",
      [](const InspectReport& report) {
        return inspection::to_text(report, /*lists_layers=*/false);
      },
      [](const fs::path& model, const fs::path& /*output*/, const InspectOptions& options) {
        return inspect(model, options);
      });
  module.attr("declarations") =
      json_text({{"options", declared.options}, {"classes", declared.classes}});

  module.def("parse_byte_size", &parse_byte_size);
  module.def("simplify_bytes", &simplify_bytes);
  module.def("is_onnx_file",
             [](const fs::path& path) { return deployment::is_onnx_file(path.string()); });
  module.def("is_label_table", [](const fs::path& path) {
    return verification::sort_label_files({path.string()}).names.empty();
  });
  module.def("check_deploy", [](const fs::path& folder, const nb::dict& keywords) {
    deployment::check_request(folder, options_from<DeployOptions>(keywords));
  });
  module.def("deploy_exported", &deploy_exported);
}

}  // namespace ferry::python
