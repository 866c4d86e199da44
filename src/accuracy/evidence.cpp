#include "accuracy/evidence.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <ranges>
#include <set>

#include "accuracy/stored_recipe.h"
#include "analysis/shapes.h"
#include "base/elements.h"
#include "base/error.h"
#include "base/rows.h"
#include "compare/coverage.h"
#include "compare/recording.h"
#include "data/convert.h"
#include "data/data.h"
#include "data/interface.h"
#include "data/labelling.h"
#include "image/labels.h"
#include "image/recipe.h"
#include "ir/rewriter.h"
#include "os/paths.h"
#include "os/progress.h"
#include "tasks/model_recipe.h"

namespace ferry::verification {
namespace {

// In rows. They keep time and memory flat, however much data there is.
constexpr std::size_t most_for_calibration = 128;
constexpr std::size_t most_held_out = 512;
constexpr std::size_t fewest_held_out = 32;
constexpr std::size_t most_output_bytes = std::size_t{256} << 20;

bool has_word(const std::string& name, std::initializer_list<std::string_view> words) {
  const std::string folded = folded_case(name);
  return std::ranges::any_of(words, [&](auto word) { return folded.find(word) != folded.npos; });
}

/// Runs the original on samples, and leaves out those that it cannot answer.
class Examiner {
 public:
  Examiner(Runner run, std::string name) : run_(std::move(run)), name_(std::move(name)) {}

  /// By their places in `samples`, of which about `most_rows` rows are spread evenly.
  std::map<std::size_t, Tensors> examine(std::span<const Sample> samples, std::size_t most_rows) {
    std::size_t next = 0;
    std::optional<Tensors> first;
    while (!first && next < samples.size()) first = answer(samples[next++]);
    if (!first) {
      refuse("nothing in the data can be run on {}; {}", name_,
             problems_.empty() ? "it is empty" : problems_.back());
    }
    std::size_t bytes = 1;
    for (const auto& [name, output] : *first) bytes += output.byte_size();
    --next;
    const std::size_t left = samples.size() - next;
    const std::size_t most = std::min(most_rows / samples[next].rows, most_output_bytes / bytes);
    const std::size_t count = std::min(left, std::max(most, 2 * fewest_held_out));

    std::map<std::size_t, Tensors> answers = {{next, *first}};
    Progress progress("samples");
    for (std::size_t i = 1; i < count; ++i) {
      const std::size_t place = next + i * left / count;
      if (auto outputs = answer(samples[place])) answers[place] = std::move(*outputs);
      progress.update(i + 1, count);
    }
    if (count < left) {
      notes_.push_back(fmt::format("{} of the {} samples were used", count, samples.size()));
    }
    return answers;
  }

  std::vector<std::string> warnings() const {
    constexpr std::size_t most_named = 20;
    std::vector<std::string> warnings = notes_;
    for (std::size_t i = 0; i < std::min(problems_.size(), most_named); ++i) {
      warnings.push_back("left out " + problems_[i]);
    }
    if (problems_.size() > most_named) {
      warnings.push_back(fmt::format("left out {} more", problems_.size() - most_named));
    }
    return warnings;
  }

 private:
  std::optional<Tensors> answer(const Sample& sample) {
    try {
      const Tensors inputs = sample.inputs();
      Tensors outputs = about(sample.title, [&] { return run_(inputs); });
      for (auto& [name, output] : outputs) {
        if (std::ranges::any_of(to_doubles(output), [](double x) { return std::isnan(x); })) {
          fail("{}: output \"{}\" holds NaN; check the weights and the input's range", sample.title,
               name);
        }
        output = copy_of(output);
      }
      return outputs;
    } catch (const Error& error) {
      rethrow_if_ours(error);
      problems_.emplace_back(error.what());
      return std::nullopt;
    }
  }

  Runner run_;
  std::string name_;
  std::vector<std::string> problems_, notes_;
};

/// Labels on which the original does no better than chance would let any candidate pass. Names that
/// were numbered by their order must also suit it better than they would with two exchanged.
void drop_senseless_labels(Evidence& evidence) {
  const auto classes = static_cast<double>(evidence.scores->classes.count());
  std::map<std::pair<int, int>, int> confusion;
  double labelled = 0;
  double right = 0;
  for (const LabelledLogits& logit_row : evidence.logit_rows()) {
    if (!logit_row.label) continue;
    ++confusion[{*logit_row.label, best_class(logit_row.logits)}];
    ++labelled;
    right += logit_row.label == best_class(logit_row.logits);
  }
  const auto count = [&](int label, int answer) {
    return confusion.contains({label, answer}) ? confusion.at({label, answer}) : 0;
  };
  const auto is_exchanged = [&](const std::pair<int, int>& cell) {
    const auto [a, b] = cell;
    return count(a, b) + count(b, a) > count(a, a) + count(b, b);
  };
  const bool is_misordered = !evidence.names_from_data.empty() &&
                             std::ranges::any_of(std::views::keys(confusion), is_exchanged);
  if (labelled == 0) return;
  if (right / labelled > 0.1 + 0.9 / classes && !is_misordered) {
    evidence.scores->is_certain = true;
    evidence.task = Recipe::Task::classify;
    if (evidence.names_from_data.empty()) return;
    evidence.scores->classes =
        ClassNames(evidence.names_from_data, evidence.names_from_data.size());
    evidence.warnings.push_back(fmt::format(
        "the model has no class names, so they are taken from the data in sorted order, from "
        "\"{}\"; it agrees with {} of {} labels so",
        evidence.names_from_data.front(), right, labelled));
    return;
  }
  evidence.names_from_data.clear();
  evidence.warnings.push_back(fmt::format(
      "the labels are not used, because the original agrees with only {} of {}; check that the "
      "classes are numbered from 0, or give their names in the model's order with --labels",
      right, labelled));
  for (Answers* part : {&evidence.calibration, &evidence.held_out}) {
    for (Sample& sample : part->samples) sample.classes.clear();
  }
}

/// Whether an output that is only shaped like class scores probably holds something else.
bool is_unlike_scores(const Evidence& evidence) {
  const ScoresOutput& scores = *evidence.scores;
  const Tensor& output = evidence.judged().outputs.front().at(scores.name);
  return !scores.is_certain && (count_classes(output) == 1 || output.shape().size() == 1 ||
                                evidence.has_recipe || is_named_as_embedding(scores.name));
}

/// Splits at even intervals, so that each class of a sorted folder is in both parts.
void hold_out_a_part(Evidence& evidence) {
  const std::size_t rows = evidence.calibration.rows();
  const std::size_t count = evidence.calibration.samples.size();
  if (count < 2) return;
  const std::size_t held_rows = std::max(
      {std::min(fewest_held_out, rows / 2), rows / 3, rows - std::min(rows, most_for_calibration)});
  const std::size_t held = std::min(count - 1, (count * held_rows + rows - 1) / rows);
  Answers all = std::exchange(evidence.calibration, {});
  for (std::size_t i = 0; i < count; ++i) {
    const bool is_held = (i + 1) * held / count > i * held / count;
    Answers& part = is_held ? evidence.held_out : evidence.calibration;
    part.samples.push_back(std::move(all.samples[i]));
    part.outputs.push_back(std::move(all.outputs[i]));
  }
}

/// Takes the test data's files out of calibration.
void remove_overlap(Evidence& evidence) {
  const auto file_of = [](const Sample& sample) {
    std::error_code error;
    const std::string file = resolved_path(sample.title, error).string();
    return error ? sample.title : file;
  };
  std::set<std::string> files;
  for (const Sample& sample : evidence.held_out.samples) files.insert(file_of(sample));
  Answers all = std::exchange(evidence.calibration, {});
  std::string shared;
  for (std::size_t i = 0; i < all.samples.size(); ++i) {
    if (files.contains(file_of(all.samples[i]))) {
      if (shared.empty()) shared = all.samples[i].title;
      continue;
    }
    evidence.calibration.samples.push_back(std::move(all.samples[i]));
    evidence.calibration.outputs.push_back(std::move(all.outputs[i]));
  }
  if (shared.empty()) return;
  const bool is_all_shared = evidence.calibration.samples.empty();
  evidence.warnings.push_back(
      fmt::format("the test data is not held out: {} is in --data too; {}", shared,
                  is_all_shared ? "so a part of it is used for calibration, and the rest judged"
                                : "such samples are only judged"));
  if (!is_all_shared) return;
  std::swap(evidence.calibration, evidence.held_out);
  hold_out_a_part(evidence);
}

void choose_task_meter(const ModelHeader& header, const std::optional<Recipe>& recipe,
                       Evidence& evidence) {
  using enum Recipe::Task;
  const Recipe::Task task = evidence.task.value_or(raw);
  if (finds_objects(task) || task == segment) {
    const Answers& part = evidence.judged();
    try {
      evidence.task_meter.emplace(header, *recipe, part.samples.front(), part.outputs.front());
    } catch (const Error& error) {
      evidence.warnings.push_back(fmt::format(
          "its outputs are compared as plain numbers, not as boxes or masks: {}", error.what()));
    }
  } else if (task == multilabel || task == regress || task == embed) {
    RowMeter& meter = evidence.row_meter.emplace(header, *recipe);
    for (const Answers* part : {&evidence.calibration, &evidence.held_out}) {
      for (std::size_t i = 0; i < part->samples.size(); ++i) {
        meter.add_original(part->samples[i], part->outputs[i]);
      }
    }
  }
}

void look_for_blanks(const ir::Module& original, Evidence& evidence) {
  ir::Module module = original.clone();
  analysis::infer_shapes(module);
  const std::vector<OutputTraits> outputs = traits_of(module);
  Coverage coverage(outputs);
  const Answers& judged = evidence.judged();
  for (std::size_t i = 0; i < judged.samples.size(); ++i) {
    const Tensors& answer = judged.outputs[i];
    const std::size_t rows = judged.samples[i].rows;
    if (rows < 2 || count_rows(answer) != rows) {
      coverage.add(answer, !evidence.is_generated);
      continue;
    }
    for (std::size_t row = 0; row < rows; ++row) coverage.add(slice_rows(answer, row, 1), true);
  }
  evidence.unchecked = coverage.why_empty();
  for (const OutputTraits& output : outputs) {
    if (output.is_numeric) continue;
    evidence.warnings.push_back(
        fmt::format("output \"{}\" is not a tensor of numbers, and is not judged", output.name));
    for (Answers* part : {&evidence.calibration, &evidence.held_out}) {
      for (Tensors& answer : part->outputs) answer.erase(output.name);
    }
  }
  if (evidence.judged().outputs.front().empty())
    evidence.unchecked = "it has no output that can be judged";
}

Answers generated_answers(const ir::Module& original, int threads, const std::string& name) {
  Recording recording = record(original, name, {.count = 8}, {.threads = threads});
  if (recording.answers.empty()) fail("{}: {}", name, recording.failure);
  Answers answers;
  for (auto& [sample, outputs, only_for] : recording.answers) {
    for (auto& [output_name, output] : outputs) output = copy_of(output);
    answers.samples.push_back(std::move(sample));
    answers.outputs.push_back(std::move(outputs));
  }
  return answers;
}

}  // namespace

std::size_t Answers::rows() const {
  std::size_t count = 0;
  for (const Sample& sample : samples) count += sample.rows;
  return count;
}

std::vector<LabelledLogits> Evidence::logit_rows() const {
  std::vector<LabelledLogits> all;
  for (const Answers* part : {&calibration, &held_out}) {
    for (std::size_t i = 0; scores && i < part->samples.size(); ++i) {
      std::ranges::move(scores->logit_rows(part->samples[i], part->outputs[i]),
                        std::back_inserter(all));
    }
  }
  return all;
}

bool is_named_as_embedding(const std::string& name) {
  return has_word(name, {"embed", "hidden", "pool", "feature"});
}

Evidence gather_evidence(const ir::Module& original, const AccuracyOptions& options, int threads,
                         const std::string& name) {
  const ModelHeader header = header_of(original, name);
  const LabelFiles files = sort_label_files(options.labels);
  const Options chosen = recipe_options_of(options);
  Evidence evidence;
  const std::optional<Recipe> recipe = find_recipe(header, chosen);
  evidence.has_recipe = recipe.has_value();
  if (recipe && (recipe->task != Recipe::Task::raw || options.meaning.task))
    evidence.task = recipe->task;
  if (options.max_error && evidence.task != Recipe::Task::regress) {
    refuse(
        "{}: --max-error is for the task regress, and this model's is {}; give --task regress, or "
        "--max-drop",
        name, evidence.task ? word_for(*evidence.task) : "not known");
  }

  const auto read = [&](const std::vector<std::string>& paths, const std::vector<Tensors>& given) {
    return list_samples(header, {.data = paths, .given = given, .recipe = options.recipe});
  };
  std::vector<Sample> samples = read(options.data, options.samples);
  const std::size_t test_start = samples.size();
  std::ranges::move(read(options.test_data, {}), std::back_inserter(samples));
  if (test_start == 0) {
    evidence.calibration = generated_answers(original, threads, name);
    evidence.is_generated = samples.empty();
    if (evidence.is_generated) {
      look_for_blanks(original, evidence);
      choose_task_meter(header, recipe, evidence);
      return evidence;
    }
  }

  Examiner examiner(about(name, [&] { return open_runner(original, {.threads = threads}); }), name);
  const std::span data = std::span(samples).first(test_start);
  const std::span test = std::span(samples).subspan(test_start);
  std::map<std::size_t, Tensors> on_data, on_test;
  if (!data.empty()) {
    on_data = examiner.examine(data, most_for_calibration + (test.empty() ? most_held_out : 0));
  }
  if (!test.empty()) on_test = examiner.examine(test, most_held_out);
  evidence.warnings = examiner.warnings();

  evidence.scores =
      find_scores(header, recipe.value_or(Recipe{.labels = find_labels(header, chosen)}),
                  (data.empty() ? on_test : on_data).begin()->second, evidence.task,
                  files.names.empty() ? LabelFile().synsets : read_label_file(files.names).synsets);
  if (evidence.scores) {
    const std::size_t count = evidence.scores->classes.count();
    if (!chosen.labels.empty() && !evidence.scores->classes.has_names()) {
      refuse("{}: has {} class names, but {} has {} classes; give one for each, in class order",
             files.names, chosen.labels.size(), name, count);
    }
    std::vector<std::string> folders = options.data;
    folders.insert(folders.end(), options.test_data.begin(), options.test_data.end());
    evidence.names_from_data =
        label_images(samples, folders, files.tables, evidence.scores->classes, evidence.warnings);
  } else if (!files.tables.empty()) {
    evidence.warnings.emplace_back("the labels are not used, because the model is no classifier");
  }

  const auto keep = [](std::span<Sample> from, std::map<std::size_t, Tensors>& found, Answers& to) {
    for (auto& [place, outputs] : found) {
      to.samples.push_back(std::move(from[place]));
      to.outputs.push_back(std::move(outputs));
    }
  };
  keep(data, on_data, evidence.calibration);
  keep(test, on_test, evidence.held_out);
  test.empty() ? hold_out_a_part(evidence) : remove_overlap(evidence);
  look_for_blanks(original, evidence);
  if (evidence.scores) drop_senseless_labels(evidence);
  if (evidence.scores && is_unlike_scores(evidence)) evidence.scores.reset();
  choose_task_meter(header, recipe, evidence);
  return evidence;
}

}  // namespace ferry::verification
