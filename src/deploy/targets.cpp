#include "deploy/targets.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "compare/report.h"
#include "deploy/steps.h"
#include "ferry/bundle.h"
#include "ferry/convert.h"
#include "targets/bundle/report.h"
#include "targets/bundle/runtime.h"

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

Step make_bundle(const fs::path& model, const fs::path& folder, const DeployOptions& options,
                 std::vector<std::string>& warnings) {
  const BundleReport report =
      bundle(model, folder,
             {.target = options.target,
              .runtime = options.runtime,
              .data = options.include_samples ? options.accuracy.data : std::vector<std::string>(),
              .standalone = options.standalone});
  std::ranges::copy(report.warnings, std::back_inserter(warnings));
  return {"bundle", report.tested ? Step::Outcome::passed : Step::Outcome::unchecked,
          fmt::format("a {}runtime of {} for {}", report.standalone ? "standalone " : "",
                      size_text(report.runtime_bytes), bundling::platform_of(report)),
          report.tested ? fmt::format("its self-test passes on {} samples", report.samples)
                        : "this machine cannot run its self-test; run that on the target"};
}

void find_runtime(const DeployOptions& options) {
  bundling::check_runtime(
      {.target = options.target, .runtime = options.runtime, .standalone = options.standalone});
}

constexpr auto targets = std::to_array<Target>({
    {""},
    {"aarch64", find_runtime, make_bundle},
    {"armv7", find_runtime, make_bundle},
    {"x86_64", find_runtime, make_bundle},
    {"windows", find_runtime, make_bundle},
    {.name = "ncnn", .finish = convert_to_ncnn, .takes_fused = false, .takes_fp16 = false},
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
