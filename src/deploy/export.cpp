#include "deploy/export.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "bridge/export.h"
#include "data/labelling.h"
#include "image/recipe.h"
#include "model_file/header.h"
#include "os/file.h"
#include "os/output.h"

namespace ferry::deployment {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using enum Step::Outcome;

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
  // The judge warns of the same images.
  std::erase_if(made.warnings,
                [](auto& text) { return text.starts_with("left out of the check"); });
  return made;
}

Made export_step(const std::string& source, const fs::path& file, const DeployOptions& options) {
  const verification::LabelFiles files = verification::sort_label_files(options.accuracy.labels);
  ExportRequest request{.source = source,
                        .output = file.string(),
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
    request.recipe = (file.parent_path() / "recipe.json").string();
    Json json = Json::parse(recipe->to_json());
    // An unstated task yields to the source's. Only version 1 lets `classify` be left out.
    if (!states_task(*recipe)) json.erase("task");
    if (recipe->task == Recipe::Task::classify) json["version"] = 1;
    write_file(request.recipe, {as_bytes(json.dump())});
  }
  return exported(export_model(request).json);
}

}  // namespace ferry::deployment
