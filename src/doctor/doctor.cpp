#include "doctor/doctor.h"

#include <algorithm>

#include "backends/ort/about.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "bench/isolated_run.h"
#include "doctor/examinations.h"
#include "doctor/fixes.h"
#include "os/system.h"

namespace ferry::doctor {
namespace {

bool has_fault(const Findings& findings) {
  return std::ranges::any_of(findings, &Finding::is_fault);
}

/// What is wrong with NVIDIA's stack is a fault only where that stack is meant to be used.
void examine_gpu(const Provider* asked, Report& report) {
  Findings findings;
  examine_wheels(findings);
  const NvidiaStack& stack = report.nvidia = examine_nvidia(findings);
  const bool is_asked = asked != nullptr && asked->needs_nvidia;
  judge_nvidia(stack, is_asked ? asked->name : "", findings);
  const bool is_overwritten =
      std::ranges::count(findings, "overlapping_packages", &Finding::kind) > 0;
  const bool is_implied = asked == nullptr && !stack.gpus.empty() &&
                          (!stack.provider_library.empty() || is_overwritten);
  for (Finding& finding : findings) {
    finding.is_fault = finding.is_fault && (is_asked || is_implied);
    report.findings.push_back(std::move(finding));
  }
}

Words fix_for(const Provider& provider, const Trial& trial) {
  const ProviderFiles files = find_files(provider);
  if (provider.shares_cpu() && !variable("FERRY_ORT_LIBRARY").empty()) {
    return {unset("FERRY_ORT_LIBRARY") + "  # to use ferry's own"};
  }
  const bool is_absent =
      trial.result == Trial::Result::unavailable && files.plugin.empty() && files.library.empty();
  if (is_absent && !provider.plugin_package.empty())
    return {pip("install", {provider.plugin_package})};
  if (is_absent) return {"# " + provider.how_to_get};
  if (provider.needs_nvidia) return {"ferry doctor --plan " + provider.name};
  return {fmt::format("ferry doctor -v --provider {}  # shows what its libraries print",
                      shell_word(provider.name))};
}

void judge_trial(const Provider& provider, const Trial& trial, bool is_asked, bool is_explained,
                 Findings& findings) {
  using enum Trial::Result;
  if (trial.result == works) return;
  const bool is_broken = trial.result == wrong || trial.result == crashes;
  if (is_explained && !is_broken) return;
  // One that is merely installed need not suit this machine, or an old ONNX Runtime.
  const bool is_expected = is_asked || (provider.is_automatic && trial.result != unavailable) ||
                           (provider.shares_cpu() && variable("FERRY_ORT_LIBRARY").empty());
  if (!is_expected && trial.result == unavailable) return;
  const char* kind = trial.result == wrong     ? "wrong_answers"
                     : trial.result == crashes ? "crash"
                                               : "provider_failed";
  const bool names_itself = trial.problem.starts_with("the " + provider.name + " provider");
  findings.push_back({kind,
                      names_itself
                          ? trial.problem
                          : fmt::format("the {} provider: {}", provider.name, trial.problem),
                      fix_for(provider, trial), is_expected || is_broken});
}

void try_providers(const Options& options, const Provider* asked, Report& report) {
  const bool is_gpu_explained = has_fault(report.findings);
  Words names = probe(which_providers).words;
  if (asked != nullptr && std::ranges::count(names, asked->name) == 0)
    names.insert(names.begin(), asked->name);
  for (const std::string& name : names) {
    const Provider& provider = provider_named(name);
    const bool is_asked = &provider == asked;
    if (provider.needs_nvidia && !is_asked && report.nvidia.driver.gpus.empty()) {
      report.trials.push_back({.provider = name, .problem = "there is no GPU to try it on"});
      continue;
    }
    const Trial& trial =
        report.trials.emplace_back(try_provider(is_asked ? options : Options{.provider = name}));
    judge_trial(provider, trial, is_asked, provider.needs_nvidia && is_gpu_explained,
                report.findings);
    const std::filesystem::path ort = real_path(find_files(provider).ort);
    for (RuntimeBuild& build : report.onnxruntimes) {
      const bool is_used =
          trial.result != Trial::Result::unavailable && real_path(build.path) == ort;
      if (is_used) build.used_for.push_back(name);
    }
  }
  std::tie(report.automatic, report.automatic_reason) = try_automatic();
}

}  // namespace

bool Report::is_healthy() const { return !has_fault(findings); }

Report examine(const Options& options, const std::filesystem::path& model) {
  const Provider* asked = options.provider == "auto" ? nullptr : &provider_named(options.provider);
  if (asked != nullptr) {
    check_request(*asked, options);
  } else if (!options.provider_options.empty() || !options.device.empty()) {
    refuse("say whose device or options those are, with --provider");
  }
  std::optional<ModelFile> file;
  if (!model.empty()) file.emplace(model);

  Report report{.host = examine_host(), .board = examine_board(), .python = examine_python()};
  examine_visual_cpp(report.findings);
  report.onnxruntimes = examine_onnxruntimes(report.findings);
  examine_gpu(asked, report);
  if (report.onnxruntimes.front().problem.empty()) try_providers(options, asked, report);
  if (file) {
    Options chosen = options;
    // ferry's engine may work alone where its plugin does not, and other models then go to cpu.
    const bool takes_any = std::ranges::any_of(report.trials, [&](const Trial& trial) {
      return trial.provider == report.automatic && trial.result != Trial::Result::unavailable;
    });
    if (asked == nullptr) chosen.provider = takes_any ? report.automatic : "cpu";
    report.model = examine_model(*file, chosen, report);
  }
  std::ranges::stable_partition(report.findings, &Finding::is_fault);
  return report;
}

StackPlan make_plan(const std::string& provider) {
  if (!provider_named(provider).needs_nvidia) {
    refuse("there are plans for cuda and tensorrt, and none for {}", provider);
  }
  Findings ignored;
  const NvidiaStack stack = examine_nvidia(ignored);
  if (auto plan = plan_for(stack, provider)) return *std::move(plan);
  fail("no set of versions for {} suits this machine, whose driver serves CUDA {}{}", provider,
       to_string(stack.driver.cuda),
       stack.gpus.empty()
           ? ""
           : " and whose GPU has compute capability " + to_string(stack.gpus.front().capability));
}

}  // namespace ferry::doctor
