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
#include "embedding_matrix.h"
#include "flags.h"
#include "image/view.h"
#include "json.h"
#include "model/pipeline/run_files.h"
#include "model/pipeline/run_frames.h"
#include "model/pipeline/run_texts.h"
#include "model_file/model_file.h"
#include "os/progress.h"
#include "results.h"
#include "tasks/answer.h"
#include "tasks/model_recipe.h"

namespace ferry::cli {
namespace {

struct Arguments {
  std::string model;
  std::vector<std::string> inputs;
  std::vector<std::string> texts;
  std::string query;
  std::string frames;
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
    answer.task->add_json(result.answers.size() == 1 ? json : json["rows"].emplace_back(), answer);
  }
  for (const OutputSummary& output : result.outputs) json["outputs"].push_back(to_json(output));
  if (!result.saved.empty()) json["saved"] = result.saved;
  print_line(json);
}

void print_text(const RunResult& result) {
  if (!result.error.empty()) return;
  fmt::print("{}\n", printable(result.input));
  for (std::size_t i = 0; i < result.answers.size(); ++i) {
    if (result.answers.size() > 1) fmt::print("  row {}\n", i);
    const Answer& answer = result.answers[i];
    fmt::print("{}", answer.task->to_text(answer));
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

/// Those of --text and of the files, each after the query if there is one.
std::vector<NamedText> texts_of(const Arguments& arguments) {
  constexpr std::size_t longest_name = 1000;
  std::vector<NamedText> texts;
  for (const std::string& text : arguments.texts) {
    const bool names_itself = !text.empty() && text.size() <= longest_name;
    texts.push_back({names_itself ? text : fmt::format("--text {}", texts.size() + 1), text});
  }
  for (const std::string& path : arguments.inputs) {
    if (!is_named_as_texts(path)) refuse("{}: beside texts, expected a .txt or .tsv file", path);
    std::ranges::move(read_texts(path), std::back_inserter(texts));
  }
  for (NamedText& text : texts) {
    if (arguments.query.empty()) break;
    if (text.second) refuse("{}: is a pair already; leave out --query", text.name);
    text.second = std::exchange(text.first, arguments.query);
  }
  return texts;
}

/// Calls `report(result, total)`, with a total of 0 if it is not known.
void run_on_inputs(const Arguments& arguments,
                   const std::function<void(const RunResult&, std::size_t)>& report) {
  const auto out_of = [&](std::size_t total) {
    return [&, total](const RunResult& result) { report(result, total); };
  };
  const bool has_texts =
      !arguments.texts.empty() || !arguments.query.empty() ||
      (arguments.frames.empty() && std::ranges::all_of(arguments.inputs, is_named_as_texts));
  if (!has_texts && arguments.frames.empty()) {
    const std::vector<InputFile> inputs = list_inputs(arguments.inputs);
    return run_files(arguments.model, arguments.options, inputs, arguments.settings,
                     out_of(inputs.size()));
  }
  if (!arguments.settings.save_folder.empty())
    refuse(
        "for texts and frames, --save takes a .npy file for their embeddings; --json gives all "
        "else");
  if (!has_texts) {
    return run_frames(arguments.model, arguments.options, arguments.inputs,
                      parse_frame_format(arguments.frames), arguments.settings, out_of(0));
  }
  if (!arguments.frames.empty()) refuse("give texts or --frames, not both");
  const std::vector<NamedText> texts = texts_of(arguments);
  run_texts(arguments.model, arguments.options, texts, arguments.settings, out_of(texts.size()));
}

Status run(Arguments arguments) {
  if (arguments.inputs.empty() && arguments.texts.empty())
    refuse("there is nothing to run the model on; give an INPUT, or --text");
  arguments.model = model_in(arguments.model).string();
  const Options for_images = recipe_options(arguments.recipe, arguments.labels);
  Options& options = arguments.options;
  options.recipe = for_images.recipe;
  options.labels = for_images.labels;
  options.meaning = arguments.meaning.chosen();
  OutputWriter& writer = arguments.settings.writer;
  writer.protect(arguments.labels, "the labels");
  if (options.recipe) writer.protect(options.recipe->origin.file, "the recipe");
  std::optional<EmbeddingMatrix> matrix;
  if (extension_of(arguments.save) == ".npy") {
    writer.protect(arguments.model, "the model itself");
    for (const InputFile& input : list_inputs(arguments.inputs))
      writer.protect(input.path, "one of the inputs");
    matrix.emplace(arguments.save, writer);
  } else {
    arguments.settings.save_folder = arguments.save;
  }

  Progress progress("inputs");
  std::size_t done = 0;
  std::size_t failed = 0;
  run_on_inputs(arguments, [&](const RunResult& result, std::size_t total) {
    if (!result.error.empty()) {
      ++failed;
      progress.make_way_for(stderr);
      log::error(result.error);
    }
    if (matrix) matrix->add(result);
    if (arguments.json || !matrix) {
      progress.make_way_for(stdout);
      (arguments.json ? print_json : print_text)(result);
      flush_results();
    }
    if (++done <= total) progress.update(done, total);
  });
  progress.make_way_for(stderr);
  if (failed > 0 && done > 1) log::note(fmt::format("{} of {} inputs failed", failed, done));
  if (matrix) log::note(matrix->write());
  return failed > 0 ? Status::failed : Status::done;
}

}  // namespace

Command::Action declare_run(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  RunSettings& settings = arguments->settings;
  flags::model(command, arguments->model);
  command.add_paths("inputs", arguments->inputs, "INPUT",
                    "Images, folders, .npy or .npz files, or a .txt file with a text on each line");
  command.add("--text", arguments->texts, "TEXT", "A text, for a text model; once for each");
  command.add("--query", arguments->query, "TEXT",
              "Pair each text with this one, as a reranker takes them");
  command.add("--frames", arguments->frames, "FORMAT,SIZE,...",
              "The inputs hold raw frames, as in nv12,1920x1080,bt709; - is a pipe");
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
  command.add("--batch", settings.batch, "Images or texts in one run of the model")
      .placeholder("N")
      .between(1, 4096);
  command
      .add("--save", arguments->save,
           "Write images with their boxes or masks here, or else the raw outputs; a .npy file gets "
           "all embeddings")
      .placeholder("DIR|FILE");
  flags::running(command, arguments->options);
  flags::recipe(command, arguments->recipe);
  flags::labels(command, arguments->labels);
  flags::meaning(command, arguments->meaning);
  flags::json(command, arguments->json).help("Print one line of JSON for each input");
  return [arguments] { return run(*arguments); };
}

}  // namespace ferry::cli
