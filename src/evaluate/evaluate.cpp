#include "evaluate/evaluate.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "data/sources.h"
#include "evaluate/report.h"
#include "evaluate/scorer.h"
#include "formats/unicode.h"
#include "image/labels.h"
#include "image/recipe.h"
#include "model_file/model_file.h"
#include "os/progress.h"
#include "tasks/answer_output.h"
#include "tasks/model_recipe.h"

namespace ferry::evaluation {
namespace {

using Task = Recipe::Task;
using Verdicts = std::map<std::size_t, Verdict>;  ///< By sample.

constexpr std::size_t most_mistakes = 60;
constexpr std::size_t most_absent_named = 20;

std::unique_ptr<Scorer> scorer_for(Task task, const Setting& setting) {
  if (task == Task::classify) return score_classes(setting);
  if (task == Task::multilabel) return score_labels(setting);
  if (task == Task::regress) return score_values(setting);
  return task == Task::segment ? score_pixels(setting) : score_boxes(setting, task == Task::pose);
}

std::string_view where_labels_go(Task task) {
  if (task == Task::classify)
    return "put the images in a folder for each class, or give a CSV table with --labels";
  if (task == Task::segment)
    return "put a PNG of each image's classes in masks/ beside images/, or name their folder with "
           "--labels";
  if (finds_objects(task))
    return "put YOLO's files in labels/ beside images/, or give COCO's JSON with --labels";
  return "give a CSV table with --labels";
}

Evaluation::Case case_of(const Dataset& data, std::size_t sample, const Verdict& verdict) {
  constexpr std::size_t most_bytes = 200;
  return {.sample = data.titles[sample],
          .is_picture = data.kind == Dataset::Kind::images,
          .text = data.texts.empty()
                      ? ""
                      : as_valid_utf8(data.texts[sample].first.substr(0, most_bytes)),
          .truth = verdict.truth,
          .answer = verdict.answer};
}

/// One model, with what its outputs mean settled.
class Contender {
 public:
  Contender(const Entrant& entrant, const EvaluateOptions& options)
      : entrant_(entrant), header_(read_header(entrant.file)) {
    header_.name = entrant.name;
    if (const std::string names = sort_label_sources(options.labels).names; !names.empty())
      names_ = read_label_file(names);
    entrant_.options.labels = names_.names;
    entrant_.options.recipe = options.recipe;
    entrant_.options.meaning = options.meaning;
    recipe_ = find_recipe(header_, entrant_.options).value_or(Recipe{.task = Task::raw});
    if (recipe_.task == Task::embed)
      refuse(
          "{}: gives embeddings, which labels cannot judge; `ferry verify` compares two such "
          "models",
          header_.name);
    if (recipe_.task == Task::raw)
      refuse(
          "{}: does not say what its outputs mean; say so with --task, and for images give a "
          "--recipe",
          header_.name);
  }

  const ModelHeader& header() const { return header_; }
  const Recipe& recipe() const { return recipe_; }

  Evaluation run(const Dataset& data, std::optional<double> threshold, Verdicts& verdicts,
                 std::vector<std::string>& warnings) const {
    std::vector<std::string> absent = data.absent;
    const std::unique_ptr<Scorer> scorer =
        scorer_for(recipe_.task, {data, classes(), threshold, warnings, absent});
    const std::vector<std::size_t> labelled = choose_labelled(data, *scorer, warnings);
    const std::size_t named = std::min(absent.size(), most_absent_named);
    std::copy_n(absent.begin(), named, std::back_inserter(warnings));
    if (absent.size() > named)
      warnings.push_back(fmt::format("{} more labels have no image", absent.size() - named));

    Evaluation evaluation{.model = header_.name, .task = std::string(word_for(recipe_.task))};
    Progress progress("samples");
    data.run(entrant_.file, entrant_.options, scorer->asks(), labelled,
             [&](std::size_t sample, const RunResult& result) {
               RunResult scored{data.titles[sample], result.error};
               if (result.error.empty())
                 attempt(scored,
                         [&] { verdicts[sample] = scorer->add(sample, result.answers.at(0)); });
               if (!scored.error.empty()) evaluation.failures.push_back(scored.error);
               progress.update(verdicts.size() + evaluation.failures.size(), labelled.size());
             });
    if (verdicts.empty())
      fail("{}: no sample could be evaluated; {}", header_.name, evaluation.failures.front());
    evaluation.samples = verdicts.size();
    scorer->report(evaluation);
    evaluation.mistakes = worst_of(data, verdicts);
    return evaluation;
  }

 private:
  verification::ClassNames classes() const {
    const OutputReader reader(header_, recipe_);
    std::size_t count = recipe_.labels.size();
    if (count == 0 && reader.row_reader() != nullptr) {
      const TensorInfo& output = reader.row_reader()->output();
      const std::int64_t length = output.shape == Shape{-1} ? 1 : row_length(output).value_or(-1);
      if (length < 0)
        refuse("{}: does not declare how many classes or values it has; name them with --labels",
               header_.name);
      count = length;
    }
    return {recipe_.labels, count, names_.synsets};
  }

  std::vector<std::size_t> choose_labelled(const Dataset& data, const Scorer& scorer,
                                           std::vector<std::string>& warnings) const {
    std::vector<std::size_t> labelled, others;
    for (std::size_t i = 0; i < data.titles.size(); ++i)
      (scorer.is_labelled(i) ? labelled : others).push_back(i);
    if (labelled.empty()) {
      refuse("none of the {} samples has a label; {}", others.size(),
             data.kind == Dataset::Kind::arrays ? "save them in the .npz file, as \"labels\""
                                                : where_labels_go(recipe_.task));
    }
    if (!others.empty()) {
      warnings.push_back(fmt::format("{} of {} samples have no label and are left out, such as {}",
                                     others.size(), data.titles.size(), data.titles[others[0]]));
    }
    return labelled;
  }

  static std::vector<Evaluation::Case> worst_of(const Dataset& data, const Verdicts& verdicts) {
    std::vector<std::pair<double, std::size_t>> faults;
    for (const auto& [sample, verdict] : verdicts) {
      if (verdict.fault > 0) faults.emplace_back(-verdict.fault, sample);
    }
    std::ranges::sort(faults);
    std::vector<Evaluation::Case> cases(std::min(faults.size(), most_mistakes));
    for (std::size_t i = 0; i < cases.size(); ++i)
      cases[i] = case_of(data, faults[i].second, verdicts.at(faults[i].second));
    return cases;
  }

  Entrant entrant_;
  ModelHeader header_;
  LabelFile names_;
  Recipe recipe_;
};

}  // namespace

EvaluateReport evaluate_all(const std::vector<Entrant>& entrants, const EvaluateOptions& options) {
  if (options.data.empty() && options.samples.empty()) refuse("there is no data to evaluate on");
  const Contender first(entrants.front(), options);
  std::optional<Contender> second;
  if (entrants.size() > 1 &&
      second.emplace(entrants[1], options).recipe().task != first.recipe().task) {
    refuse("{} is for the task {}, and {} for {}; give two of one task", entrants[0].name,
           word_for(first.recipe().task), entrants[1].name, word_for(second->recipe().task));
  }
  const Dataset data = read_dataset(first.header(), first.recipe(), options);
  EvaluateReport report;
  Verdicts before, after;
  report.first = first.run(data, options.threshold, before, report.warnings);
  if (!second) return report;

  std::vector<std::string> warnings;
  report.second = second->run(data, options.threshold, after, warnings);
  for (const std::string& warning : warnings) {
    if (std::ranges::count(report.warnings, warning) == 0) report.warnings.push_back(warning);
  }
  for (const auto& [sample, verdict] : before) {
    if (after.contains(sample) && after[sample].answer != verdict.answer)
      report.changes.emplace_back(case_of(data, sample, verdict)).other_answer =
          after[sample].answer;
  }
  return report;
}

}  // namespace ferry::evaluation

namespace ferry {

EvaluateReport evaluate(const std::filesystem::path& first, const std::filesystem::path& second,
                        const EvaluateOptions& options) {
  using namespace evaluation;
  OutputWriter writer;
  std::vector<Entrant> entrants;
  for (const std::filesystem::path& path : {first, second}) {
    if (path.empty() && !entrants.empty()) continue;
    entrants.push_back({model_in(path),
                        path.string(),
                        {.provider = options.provider, .threads = options.threads}});
    protect_model(writer, model_in(path), read_header(model_in(path)));
  }
  verification::protect_data(writer, options.data, options.recipe);
  for (const std::string& file : options.labels) writer.protect(file, "the labels");
  for (const std::filesystem::path& path : {options.html, options.csv}) {
    if (!path.empty()) writer.check(path);
  }
  EvaluateReport report = evaluate_all(entrants, options);
  if (!options.csv.empty()) writer.write({{options.csv, {as_bytes(to_csv(report))}}});
  if (!options.html.empty()) {
    const int depth = Contender(entrants[0], options).recipe().decode.depth;
    writer.write({{options.html, {as_bytes(to_html(report, depth))}}});
  }
  return report;
}

}  // namespace ferry
