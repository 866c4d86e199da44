#include "reports.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "calls.h"
#include "compare/report.h"
#include "ferry/convert.h"
#include "ferry/inspect.h"
#include "ferry/verify.h"
#include "inspect/report.h"
#include "targets/bundle/report.h"
#include "targets/ncnn/report.h"

namespace ferry::python {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

nb::tuple verify_files(const fs::path& first, const std::optional<fs::path>& second,
                       const Words& providers,
                       const std::map<std::string, std::string>& provider_options,
                       const std::string& device, const std::vector<fs::path>& data,
                       const std::vector<std::map<std::string, nb::object>>& samples,
                       const Words& shapes, const std::optional<Recipe>& recipe,
                       std::optional<double> min_snr_db, int threads) {
  VerifyOptions options{.providers = providers,
                        .provider_options = provider_options,
                        .device = device,
                        .threads = threads,
                        .data = Words(data.begin(), data.end()),
                        .shapes = shapes,
                        .min_snr_db = min_snr_db};
  for (const auto& arrays : samples) options.samples.push_back(to_tensors(arrays));
  options.recipe = recipe;
  const VerifyReport report =
      without_gil([&] { return verify(first, second.value_or(""), options); });
  return json_and_text(verification::to_json_text(report), verification::to_text(report));
}

nb::tuple inspect_file(const fs::path& model, const Words& shapes, const std::string& provider,
                       const std::optional<fs::path>& html) {
  const InspectReport report =
      without_gil([&] { return inspect(model, {shapes, provider, html.value_or("")}); });
  return json_and_text(inspection::to_json_text(report),
                       inspection::to_text(report, /*lists_layers=*/false));
}

nb::tuple bundle_file(const fs::path& model, const fs::path& folder, const std::string& target,
                      const std::optional<fs::path>& runtime,
                      const std::optional<fs::path>& ort_library, bool minimal,
                      const std::vector<fs::path>& data, const Words& shapes,
                      const std::optional<Recipe>& recipe) {
  BundleOptions options{.target = target,
                        .runtime = runtime.value_or(""),
                        .ort_library = ort_library.value_or(""),
                        .minimal = minimal,
                        .data = Words(data.begin(), data.end()),
                        .shapes = shapes};
  options.recipe = recipe;
  const BundleReport report = without_gil([&] { return bundle(model, folder, options); });
  return json_and_text(bundling::to_json_text(report), bundling::to_text(report));
}

nb::tuple convert_file(const fs::path& model, const fs::path& prefix, const std::string& to,
                       const Words& shapes, const Words& outputs, bool fp16,
                       const std::vector<fs::path>& data,
                       const std::vector<std::map<std::string, nb::object>>& samples,
                       const std::optional<Recipe>& recipe, std::optional<double> min_snr_db,
                       int threads, bool force) {
  ConvertOptions options{.to = to,
                         .shapes = shapes,
                         .outputs = outputs,
                         .fp16 = fp16,
                         .data = Words(data.begin(), data.end()),
                         .min_snr_db = min_snr_db,
                         .threads = threads,
                         .force = force};
  for (const auto& arrays : samples) options.samples.push_back(to_tensors(arrays));
  options.recipe = recipe;
  const ConvertReport report = without_gil([&] { return convert(model, prefix, options); });
  return json_and_text(ncnn::to_json_text(report), ncnn::to_text(report));
}

}  // namespace

void bind_reports(nb::module_& module) {
  module.def("verify", &verify_files, nb::arg("first"), nb::arg("second").none(),
             nb::arg("providers"), nb::arg("provider_options"), nb::arg("device"), nb::arg("data"),
             nb::arg("samples"), nb::arg("shapes"), nb::arg("recipe").none(),
             nb::arg("min_snr_db").none(), nb::arg("threads"));
  module.def("convert", &convert_file, nb::arg("model"), nb::arg("prefix"), nb::arg("to"),
             nb::arg("shapes"), nb::arg("outputs"), nb::arg("fp16"), nb::arg("data"),
             nb::arg("samples"), nb::arg("recipe").none(), nb::arg("min_snr_db").none(),
             nb::arg("threads"), nb::arg("force"));
  module.def("inspect", &inspect_file, nb::arg("model"), nb::arg("shapes"), nb::arg("provider"),
             nb::arg("html").none());
  module.def("bundle", &bundle_file, nb::arg("model"), nb::arg("folder"), nb::arg("target"),
             nb::arg("runtime").none(), nb::arg("ort_library").none(), nb::arg("minimal"),
             nb::arg("data"), nb::arg("shapes"), nb::arg("recipe").none());
}

}  // namespace ferry::python
