#include "deploy/steps.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "accuracy/accuracy_report.h"
#include "accuracy/stored_recipe.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "bridge/export.h"
#include "compare/report.h"
#include "compare/shipping.h"
#include "compare/tolerance.h"
#include "data/labelling.h"
#include "deploy/choice.h"
#include "deploy/race.h"
#include "image/recipe.h"
#include "model_file/header.h"
#include "os/file.h"
#include "os/output.h"
#include "passes/common/trial.h"
#include "passes/fuse/fuse.h"
#include "passes/half/half.h"
#include "passes/prune/prune.h"
#include "passes/quantize/quantize.h"
#include "passes/simplify/simplify.h"

namespace ferry::deployment {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using enum Step::Outcome;

/// deploy goes on without a step that cannot be done, but not after a failure of ferry's own.
Made stopped(const std::string& step, const Error& error) {
  rethrow_if_ours(error);
  if (dynamic_cast<const Declined*>(&error) != nullptr) return {{step, skipped, error.what()}};
  return {.step = {step, failed, error.what()},
          .warnings = {fmt::format("the step \"{}\" failed: {}", step, error.what())}};
}

std::string why_not_int8(const graph::Module& module, const verification::Judge& judge) {
  if (verification::is_quantized(module)) return "the model is already quantized";
  if (verification::has_random_operators(module)) {
    return "the model's answers are random, so int8 cannot be judged";
  }
  if (!judge.unchecked().empty()) return "int8 cannot be judged, since " + judge.unchecked();
  if (judge.is_generated()) return "int8 needs samples of your inputs; give some with --data";
  std::size_t rows = 0;
  for (const verification::Sample& sample : judge.calibration()) rows += sample.rows;
  if (rows >= fewest_samples) return "";
  return fmt::format("int8 needs {} samples or more, and the data has {}; a hundred is better",
                     fewest_samples, rows);
}

}  // namespace

bool is_onnx_file(const std::string& source) {
  if (verification::folded_case(source).ends_with(".onnx")) return true;
  try {
    std::error_code ignored;
    return fs::is_regular_file(source, ignored) && read_header(source).ir_version > 0;
  } catch (const Error&) {
    return false;
  }
}

Made exported(const std::string& json) {
  const Json report = Json::parse(json);
  const Json& check = report.at("check");
  const Json& recipe = report.at("recipe");
  Made made{.step = {"export", check.at("checked") ? passed : unchecked}};
  made.step.result = fmt::format(
      "opset {}, {}, {}, the task {} ({}), {} labels", report.at("opset").get<int>(),
      size_text(report.at("bytes")),
      recipe.is_null() ? "no recipe" : "the recipe of " + recipe.at("origin").get<std::string>(),
      report.at("task").at("name").get<std::string>(),
      report.at("task").at("origin").get<std::string>(), report.at("labels").get<int>());
  const int samples = check.at("data_samples");
  made.step.check =
      check.at("checked")
          ? fmt::format("matches PyTorch{}: largest error {:.2g}",
                        samples > 0 ? fmt::format(" on {} of your samples", samples) : "",
                        check.at("largest_error").get<double>())
          : "not fully checked against PyTorch";
  made.warnings = report.at("warnings");
  // The judge names those pictures again.
  std::erase_if(made.warnings,
                [](auto& text) { return text.starts_with("left out of the check"); });
  return made;
}

Made export_step(const std::string& source, const fs::path& file, const DeployOptions& options) {
  const verification::LabelFiles files = verification::sort_label_files(options.accuracy.labels);
  ExportRequest request{.source = source,
                        .output = file,
                        .checkpoint = options.checkpoint,
                        .weights = options.weights,
                        .transform = options.transform,
                        .depth = options.depth,
                        .labels = files.names,
                        .label_tables = files.tables,
                        .meaning = options.accuracy.meaning,
                        .opset = options.opset,
                        .shapes = options.shapes,
                        .data = options.accuracy.data};
  if (const std::optional<Recipe>& recipe = options.accuracy.recipe) {
    request.recipe = file.parent_path() / "recipe.json";
    Json json = Json::parse(recipe->to_json());
    // A task that nobody chose gives way to the source's. Only version 1 leaves `classify` unsaid.
    if (!states_task(*recipe)) json.erase("task");
    if (recipe->task == Recipe::Task::classify) json["version"] = 1;
    write_file(request.recipe, {as_bytes(json.dump())});
  }
  return exported(export_model(request).json);
}

Made simplify_step(graph::Module module, const std::string& name, const DeployOptions& options) {
  const verification::SampleSettings samples =
      passes::samples_for_checks(module, name, options.accuracy);
  const SimplifyOptions chosen{.shapes = options.shapes,
                               .opset = options.opset,
                               .data = samples.data,
                               .samples = samples.given,
                               .recipe = samples.recipe,
                               .threads = options.threads};
  auto [simplified, report] = passes::simplify(std::move(module), name, chosen);
  verification::store_recipe(simplified, name, verification::recipe_options_of(options.accuracy));
  return {{"simplify", outcome_of(report.check),
           fmt::format("{} nodes to {}", report.before.nodes, report.after.nodes),
           verification::describe(report.check)},
          std::move(simplified),
          report.warnings};
}

Made optimize_step(const graph::Module& simplified, const std::string& name,
                   const DeployOptions& options) {
  if (options.target == "ncnn" || options.target == "openvino") {
    return {{"optimize", skipped, options.target + " cannot run ONNX Runtime's fused operators"}};
  }
  passes::FuseOptions chosen{
      .samples = passes::samples_for_checks(simplified, name, options.accuracy),
      .threads = options.threads};
  const std::vector<std::string> places =
      options.target.empty() ? providers_to_try(options) : std::vector{options.target};
  for (const char* gpu : {"cuda", "tensorrt"}) {
    if (std::ranges::count(places, gpu) > 0) chosen.target = gpu;
  }
  try {
    passes::Fuser fuser(simplified, chosen, name);
    passes::Fused fused = fuser.fuse();
    std::string result = "fused " + passes::describe_fusions(fused.counts, fused.attention_blocks);
    if (!fused.left_alone.empty()) result += "; ferry optimize says why not more";
    if (fused.counts.empty()) {
      return {{"optimize", skipped, fused.left_alone.empty() ? "it has nothing to fuse" : result}};
    }
    std::vector<std::string> warnings;
    make_right_by_default(fused.module, fuser.reference(), warnings);
    return {{"optimize", outcome_of(fused.check), result, verification::describe(fused.check)},
            std::move(fused.module),
            warnings};
  } catch (const Error& error) {
    return stopped("optimize", error);
  }
}

Made half_step(const graph::Module& module, const verification::Judge& judge,
               const std::string& name, const DeployOptions& options) {
  if (options.target == "ncnn") return {{"fp16", skipped, "ncnn takes the float32 model"}};
  try {
    // Where it may be kept, every sample is searched for an overflow.
    const std::vector<std::string> providers = providers_to_try(options);
    const bool may_be_kept = !options.precisions.empty() || options.target == "tensorrt" ||
                             !std::ranges::all_of(providers, is_on_cpu);
    auto [half, report] = passes::to_half(
        module, judge, {.most_samples = may_be_kept ? SIZE_MAX : 16, .threads = options.threads},
        name);
    const bool is_sound = report.accuracy.is_within_budget;
    Made made{{"fp16", is_sound ? passed : declined,
               fmt::format("float16 in {} of {} nodes", report.half_nodes,
                           report.half_nodes + report.float_nodes.size()),
               verification::describe(report.accuracy)}};
    if (!is_sound) made.step.result += ", past the budget: " + report.accuracy.reason;
    if (is_sound || (options.force && options.precisions == std::vector<std::string>{"fp16"})) {
      made.module = std::move(half);
    }
    return made;
  } catch (const Error& error) {
    return stopped("fp16", error);
  }
}

Made prune_step(const graph::Module& simplified, const verification::Judge& judge,
                const std::string& name, const DeployOptions& options) {
  if (!judge.unchecked().empty()) {
    return {{"prune", skipped, "pruning cannot be judged, since " + judge.unchecked()}};
  }
  PruneOptions chosen{.speedup = options.speedup,
                      .measure = options.target.empty() ? "time" : "flops",
                      .curve_points = 1,
                      .threads = options.threads};
  if (!options.providers.empty()) chosen.provider = options.providers.front();
  try {
    auto [module, report] = passes::prune(simplified, judge, chosen, name);
    return {{"prune", report.accuracy.is_within_budget ? passed : declined,
             fmt::format("{:.2f}x by {}, with {} of {} parameters", report.speedup, report.measure,
                         report.parameters_after, report.parameters_before),
             verification::describe(report.accuracy)},
            std::move(module),
            report.warnings};
  } catch (const Error& error) {
    return stopped("prune", error);
  }
}

Made quantize_step(const graph::Module& simplified, const verification::Judge& judge,
                   const std::string& name, const DeployOptions& options) {
  if (std::string why = why_not_int8(simplified, judge); !why.empty()) {
    return {{"quantize", skipped, std::move(why)}};
  }
  try {
    QuantizeOptions chosen{.target = options.target, .threads = options.threads};
    if (!options.providers.empty()) chosen.provider = options.providers.front();
    auto [module, report] = passes::quantize(simplified, judge, chosen, name);
    std::string result = fmt::format("{} int8 in {} of {} layers", report.mode, report.int8_layers,
                                     report.int8_layers + report.float_layers.size());
    if (report.calibration_samples > 0) {
      result += fmt::format(", calibrated on {} samples", report.calibration_samples);
    }
    return {{"quantize", report.accuracy.is_within_budget ? passed : declined, result,
             verification::describe(report.accuracy)},
            std::move(module),
            report.warnings};
  } catch (const Error& error) {
    return stopped("quantize", error);
  }
}

Step::Outcome outcome_of(const Comparison& comparison) {
  return comparison.verdict == Comparison::Verdict::agrees ? passed : unchecked;
}

}  // namespace ferry::deployment
