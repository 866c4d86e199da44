#include "deploy/targets.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "accuracy/accuracy_report.h"
#include "base/error.h"
#include "compare/report.h"
#include "deploy/choice.h"
#include "deploy/precision.h"
#include "deploy/steps.h"
#include "ferry/bundle.h"
#include "ferry/convert.h"
#include "targets/bundle/report.h"
#include "targets/bundle/runtime.h"
#include "targets/rknn/convert.h"
#include "targets/rknn/toolkit.h"

namespace ferry::deployment {
namespace {

namespace fs = std::filesystem;

Step convert_to_ncnn(const fs::path& model, const fs::path& folder, const DeployOptions& options,
                     std::vector<std::string>& warnings) {
  const ConvertReport report = convert(model, folder / "model",
                                       {.data = options.accuracy.data,
                                        .samples = options.accuracy.samples,
                                        .threads = options.threads,
                                        .force = options.force});
  std::ranges::copy(report.warnings, std::back_inserter(warnings));
  return {"ncnn", outcome_of(report.check),
          fmt::format("model.param and model.bin, {}", size_text(report.bytes)),
          "in ncnn, it " + verification::describe(report.check)};
}

BundleOptions bundle_options(const DeployOptions& options) {
  const bool has_webgpu = std::ranges::count(options.providers, "webgpu") > 0;
  return {.target = options.target == "rk3588" ? "aarch64" : options.target,
          .runtime = options.runtime,
          .data = options.include_samples ? options.accuracy.data : std::vector<std::string>(),
          .standalone = options.standalone,
          .provider = has_webgpu ? "webgpu" : ""};
}

Step make_bundle(const fs::path& model, const fs::path& folder, const DeployOptions& options,
                 std::vector<std::string>& warnings) {
  const BundleReport report = bundle(model, folder, bundle_options(options));
  std::ranges::copy(report.warnings, std::back_inserter(warnings));
  return {"bundle", report.tested ? Step::Outcome::passed : Step::Outcome::unchecked,
          fmt::format("a {}runtime of {} for {}", report.standalone ? "standalone " : "",
                      size_text(report.runtime_bytes), bundling::platform_of(report)),
          report.tested ? fmt::format("its self-test passes on {} samples", report.samples)
                        : "this machine cannot run its self-test; run that on the target"};
}

void find_runtime(const DeployOptions& options) {
  bundling::check_runtime(bundle_options(options));
}

void find_rknn_toolkit(const DeployOptions& options) {
  if (!allows(options, Precision::fp16) && !allows(options, Precision::int8))
    refuse("the NPU of the {} computes in fp16 or int8; allow one with --precision",
           options.target);
  if (!options.runtime.empty() || options.standalone) find_runtime(options);
  const rknn::Toolkit toolkit(options.target);
}

/// int8 if that is within the budget, and else float16.
ConvertReport convert_for_npu(const fs::path& model, const fs::path& file,
                              const DeployOptions& options, std::vector<std::string>& warnings) {
  ConvertOptions chosen{
      .to = "rknn", .threads = options.threads, .force = options.force, .soc = options.target};
  AccuracyOptions accuracy = options.accuracy;
  accuracy.recipe.reset();  // The model has it now.
  const bool may_be_float = allows(options, Precision::fp16);
  chosen.int8 = allows(options, Precision::int8) &&
                (!may_be_float || !accuracy.data.empty() || !accuracy.samples.empty());
  if (chosen.int8) {
    try {
      ConvertReport report = rknn::convert(model, file, chosen, accuracy);
      if (!may_be_float || report.accuracy.value().samples >= fewest_samples / 2) return report;
      warnings.push_back(
          fmt::format("int8 needs {} samples or more; a hundred is better", fewest_samples));
    } catch (const Error& error) {
      rethrow_if_ours(error);
      if (!may_be_float || error.kind() != Error::Kind::failed) throw;
      const std::string_view why = error.what();
      warnings.push_back(
          fmt::format("int8 is left out: {}", why.substr(0, why.find("; nothing was written"))));
    }
  }
  chosen.int8 = false;
  return rknn::convert(model, file, chosen, accuracy);
}

Step convert_to_rknn(const fs::path& model, const fs::path& folder, const DeployOptions& options,
                     std::vector<std::string>& warnings) {
  try {
    make_bundle(model, folder, options, warnings);
  } catch (const Error& error) {
    rethrow_if_ours(error);
    if (!options.runtime.empty() || options.standalone) throw;
    warnings.push_back(
        fmt::format("the folder lacks ferry's library for the board: {}", error.what()));
  }
  const ConvertReport report = convert_for_npu(model, folder / "model.rknn", options, warnings);
  return {"rknn", outcome_of(report.check),
          fmt::format("model.rknn is {}, {}", report.precision, size_text(report.bytes)),
          "in Rockchip's simulator, " + verification::describe(report.accuracy.value())};
}

constexpr auto targets = std::to_array<Target>({
    {""},
    {"aarch64", find_runtime, make_bundle},
    {"armv7", find_runtime, make_bundle},
    {"x86_64", find_runtime, make_bundle},
    {"windows", find_runtime, make_bundle},
    {.name = "ncnn", .finish = convert_to_ncnn, .takes_fused = false, .takes_fp16 = false},
    {.name = "rk3588",
     .prepare = find_rknn_toolkit,
     .finish = convert_to_rknn,
     .takes_fused = false,
     .own_model = "model.rknn"},
    {.name = "tensorrt", .is_gpu = true},
    {.name = "openvino", .takes_fused = false},
});

}  // namespace

const Target& target_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Target& target : targets) {
    if (target.name == name) return target;
    if (!target.name.empty()) names.push_back(target.name);
  }
  refuse("there is no target \"{}\"; expected one of {}", name, fmt::join(names, ", "));
}

}  // namespace ferry::deployment
