#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>

#include "base/error.h"
#include "base/log.h"
#include "base/tensor.h"
#include "base/text.h"
#include "flags.h"
#include "json.h"
#include "model/pipeline/run_files.h"
#include "os/progress.h"
#include "results.h"
#include "tasks/answer_json.h"
#include "tasks/model_recipe.h"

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
  flags::MeaningWords meaning;
  bool json = false;
};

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
  for (const Answer& answer : result.answers) {
    add_answer(result.answers.size() == 1 ? json : json["rows"].emplace_back(), answer);
  }
  for (const OutputSummary& output : result.outputs) json["outputs"].push_back(to_json(output));
  if (!result.saved.empty()) json["saved"] = result.saved;
  print_line(json);
}

void print_found(double share, int index, const std::string& label, const std::string& more = "") {
  const std::string name = label == std::to_string(index) ? "class " + label : printable(label);
  fmt::print("  {:5.1f}%  {:{}}{}\n", 100 * share, name, more.empty() ? 1 : 16, more);
}

std::string box_text(const Box& box) {
  return fmt::format("[{}, {}, {}, {}]", std::llround(box.x0), std::llround(box.y0),
                     std::llround(box.x1), std::llround(box.y1));
}

void print_answer(const std::vector<Prediction>& top) {
  if (top.empty()) fmt::print("  no class reaches the threshold\n");
  for (const auto& [index, label, probability] : top) print_found(probability, index, label);
}

void print_answer(const std::vector<Detection>& objects) {
  if (objects.empty()) fmt::print("  no object passes the threshold\n");
  for (const auto& [index, label, score, box, mask] : objects) {
    const std::string area =
        mask ? fmt::format(", a mask of {} pixels", std::ranges::count(mask->pixels, 1)) : "";
    print_found(score, index, label, "  " + box_text(box) + area);
  }
}

void print_answer(const std::vector<Measurement>& values) {
  for (const auto& [index, label, value] : values) {
    fmt::print("  {} = {:.6g}\n",
               label == std::to_string(index) ? "value " + label : printable(label), value);
  }
}

void print_answer(const Embedding& embedding) {
  constexpr std::size_t most_shown = 4;
  fmt::print("  an embedding of {}: {:.4g}{}\n", embedding.size(),
             fmt::join(std::span(embedding).first(std::min(most_shown, embedding.size())), " "),
             embedding.size() > most_shown ? " ..." : "");
}

void print_answer(const Segmentation& found) {
  if (found.segments.empty()) fmt::print("  no pixel has a class\n");
  for (const auto& [index, label, pixels, box] : found.segments) {
    print_found(1.0 * pixels / found.classes.size(), index, label,
                fmt::format("  {} pixels within {}", pixels, box_text(box)));
  }
}

void print_text(const RunResult& result) {
  if (!result.error.empty()) return;
  fmt::print("{}\n", printable(result.input));
  for (std::size_t i = 0; i < result.answers.size(); ++i) {
    if (result.answers.size() > 1) fmt::print("  row {}\n", i);
    std::visit([](const auto& found) { print_answer(found); }, result.answers[i].found);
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
  options.meaning = arguments.meaning.chosen();
  arguments.settings.save_folder = arguments.save;
  arguments.settings.writer.protect(arguments.labels, "the labels");
  if (options.recipe) arguments.settings.writer.protect(options.recipe->origin.file, "the recipe");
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
    flush_results();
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
  command.add("--top", settings.answer.top, "Give the K likeliest classes (5) or objects (300)")
      .placeholder("K")
      .between(1, 1e9);
  command
      .add("--threshold", settings.answer.threshold,
           "Leave out what is less likely than this, from 0 to 1 (for labels and objects 0.5, or "
           "YOLO's 0.25)")
      .placeholder("P")
      .between(0, 1);
  command
      .add("--iou", settings.answer.iou,
           "Of YOLO's boxes that overlap more, keep one (0.7, or v5's 0.45)")
      .placeholder("P")
      .between(0, 1);
  command.flag("--raw", settings.raw, "Give the model's outputs as they are, whatever its task");
  command.add("--batch", settings.batch, "Pictures in one run of the model")
      .placeholder("N")
      .between(1, 4096);
  command
      .add("--save", arguments->save,
           "Write pictures with their boxes or masks here, or else the raw outputs")
      .placeholder("DIR");
  flags::running(command, arguments->options);
  flags::recipe(command, arguments->recipe);
  flags::labels(command, arguments->labels);
  flags::meaning(command, arguments->meaning);
  flags::json(command, arguments->json).help("Print one line of JSON for each input");
  return [arguments] { return run(*arguments); };
}

}  // namespace ferry::cli
