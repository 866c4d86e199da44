#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/tensor.h"
#include "base/text.h"
#include "flags.h"
#include "json.h"
#include "runtime/model_recipe.h"
#include "runtime/pipeline/run_files.h"

namespace ferry::cli {
namespace {

struct Arguments {
  std::string model;
  std::vector<std::string> inputs;
  RunSettings settings;
  std::string save;
  Options options;
  std::string recipe;
  std::string labels;
  bool json = false;
};

Json to_json(const std::vector<Prediction>& row) {
  Json top = Json::array();
  for (const auto& [index, label, probability] : row) {
    top.push_back({{"class", index}, {"label", label}, {"probability", rounded(probability, 7)}});
  }
  return top;
}

Json to_json(const OutputSummary& output) {
  const bool is_float = to_string(output.type).find("float") != std::string_view::npos;
  const auto element = [&](double value) {
    const bool is_integer = !is_float && value == std::trunc(value) && std::abs(value) < 0x1p63;
    if (is_integer) return Json(static_cast<std::int64_t>(value));
    return Json(output.type == ElementType::float32 ? rounded(value, 9) : value);
  };
  Json json = {{"name", output.name},         {"type", to_string(output.type)},
               {"shape", output.shape},       {"min", element(output.least)},
               {"max", element(output.most)}, {"mean", rounded(output.mean, 9)}};
  for (const double value : output.values) json["values"].push_back(element(value));
  return json;
}

void print_json(const RunResult& result) {
  Json json = {{"input", result.input}};
  if (!result.error.empty()) json["error"] = result.error;
  if (result.rows.size() == 1) {
    json["top"] = to_json(result.rows.front());
  } else {
    for (const auto& row : result.rows) json["rows"].push_back({{"top", to_json(row)}});
  }
  for (const OutputSummary& output : result.outputs) json["outputs"].push_back(to_json(output));
  if (!result.saved.empty()) json["saved"] = result.saved;
  print_line(json);
}

void print_text(const RunResult& result) {
  if (!result.error.empty()) return;
  fmt::print("{}\n", printable(result.input));
  for (std::size_t i = 0; i < result.rows.size(); ++i) {
    if (result.rows.size() > 1) fmt::print("  row {}\n", i);
    if (result.rows[i].empty()) fmt::print("  no class reaches the threshold\n");
    for (const auto& [index, label, probability] : result.rows[i]) {
      const std::string name = label == std::to_string(index) ? "class " + label : printable(label);
      fmt::print("  {:5.1f}%  {}\n", 100 * probability, name);
    }
  }
  for (const OutputSummary& output : result.outputs) {
    fmt::print("  {}: {} {}", printable(output.name), to_string(output.type),
               describe(output.shape));
    const bool is_empty = std::ranges::count(output.shape, 0) > 0;
    if (is_empty) {
      fmt::print("\n");
    } else if (!output.values.empty() && output.values.size() <= 10) {
      fmt::print(" = {:.7g}\n", fmt::join(output.values, " "));
    } else {
      fmt::print(", from {:.7g} to {:.7g}, mean {:.7g}\n", output.least, output.most, output.mean);
    }
  }
  if (!result.saved.empty()) fmt::print("  saved as {}\n", printable(result.saved));
}

Status run(Arguments arguments) {
  const Options for_pictures = recipe_options(arguments.recipe, arguments.labels);
  Options& options = arguments.options;
  options.recipe = for_pictures.recipe;
  options.labels = for_pictures.labels;
  arguments.settings.save_folder = arguments.save;
  const std::vector<InputFile> inputs = list_inputs(arguments.inputs);

  Progress progress("inputs");
  std::size_t done = 0;
  std::size_t failed = 0;
  run_files(arguments.model, options, inputs, arguments.settings, [&](const RunResult& result) {
    if (!result.error.empty()) {
      ++failed;
      progress.make_way_for(stderr);
      log::error(result.error);
    }
    progress.make_way_for(stdout);
    (arguments.json ? print_json : print_text)(result);
    if (std::fflush(stdout) != 0) {
      fail("the results cannot be written: {}", std::generic_category().message(errno));
    }
    progress.update(++done, inputs.size());
  });
  progress.make_way_for(stderr);
  if (failed > 0 && done > 1) log::note(fmt::format("{} of {} inputs failed", failed, done));
  return failed > 0 ? Status::failed : Status::done;
}

}  // namespace

Command::Action declare_run(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  RunSettings& settings = arguments->settings;
  flags::model(command, arguments->model);
  command.add("inputs", arguments->inputs, "Pictures, folders, and .npy or .npz files")
      .placeholder("INPUT")
      .required();
  command.add("--top", settings.top, "Give the K likeliest classes (5)")
      .placeholder("K")
      .between(1, 1e9);
  command
      .add("--threshold", settings.threshold,
           "Leave out classes less likely than this, from 0 to 1")
      .placeholder("P")
      .between(0, 1);
  command.add("--batch", settings.batch, "Pictures in one run of the model")
      .placeholder("N")
      .between(1, 4096);
  command.add("--save", arguments->save, "Write each input's raw outputs here, as .npy or .npz")
      .placeholder("DIR");
  flags::running(command, arguments->options);
  flags::recipe(command, arguments->recipe);
  flags::labels(command, arguments->labels);
  flags::json(command, arguments->json).help("Print one line of JSON for each input");
  return [arguments] { return run(*arguments); };
}

}  // namespace ferry::cli
