#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ferry/fields.h"
#include "ferry/recipe.h"

namespace ferry {

/// docs/eval.md says where each task's labels are looked for.
struct EvaluateOptions {
  std::vector<std::string> data;  ///< Folders of images, tables of texts, or arrays with labels.
  std::vector<Tensors> samples;   ///< More such arrays, in memory.
  std::vector<std::string> labels;
  std::optional<Recipe> recipe;
  Meaning meaning;
  std::optional<double> threshold;
  std::filesystem::path html;
  std::filesystem::path csv;
  std::string provider = "auto";
  int threads = 0;

  auto fields() {
    namespace common = common_options;
    return std::tuple(
        Option(data, common::data.without_flag()), Option(samples, common::samples),
        Option(labels, OptionInfo{"labels", "PATH",
                                  "A CSV table, COCO's JSON, a folder of masks or of YOLO's files, "
                                  "or the class names"}
                           .as(common::Form::paths)),
        Option(recipe, common::recipe), Option(meaning, {"meaning"}),
        Option(threshold,
               OptionInfo{"threshold", "P",
                          "The score from which a label or an object counts (0.5, or 0.25)"}
                   .between(0, 1)),
        Option(html, {"html", "FILE", "Write one page, with the matrix and the images"}),
        Option(csv, {"csv", "FILE", "Write each class's figures as a table"}),
        Option(provider, common::provider), Option(threads, common::threads));
  }
};

/// How good one model is. Shares are from 0 to 1, and a figure of another task is absent.
struct Evaluation {
  /// A class, a label, or one of a regression's values.
  struct Class {
    std::string label;
    std::int64_t count = 0;  ///< Of its samples, objects or pixels in the labels.
    /// 0 where there is nothing to divide by.
    std::optional<double> precision, recall, f1;
    std::optional<double> iou;
    std::optional<double> ap;  ///< Absent if the class has no objects.
    std::optional<double> mae, rmse, r2;

    auto fields() const {
      return std::tie("label", label, "count", count, "precision", precision, "recall", recall,
                      "f1", f1, "iou", iou, "ap", ap, "mae", mae, "rmse", rmse, "r2", r2);
    }
  };

  /// One sample, in words.
  struct Case {
    std::string sample;
    bool is_picture = false;
    std::string text;  ///< Its start, if it is a text.
    std::string truth;
    std::string answer;
    std::string other_answer;  ///< In a change, the second model's.

    auto fields() const {
      return std::tie("sample", sample, "text?", text, "truth", truth, "answer", answer,
                      "other_answer?", other_answer);
    }
  };

  std::string model;
  std::string task;
  std::size_t samples = 0;
  std::optional<double> top1, top5;
  std::optional<double> exact_match, micro_f1;  ///< Of a multi-label model.
  std::optional<double> macro_f1;       ///< Over the classes that are in the labels or the answers.
  std::optional<double> mae, rmse, r2;  ///< The means over a regression's values.
  std::optional<double> pixel_accuracy, mean_iou;
  std::optional<double> map, map50, map75;  ///< COCO's, of boxes.
  std::vector<Class> classes;
  std::vector<std::vector<std::int64_t>> confusion;  ///< [true][predicted], in samples or pixels.
  std::vector<Case> mistakes;                        ///< The worst first, and 60 at most.
  std::vector<std::string> failures;  ///< Why each sample that was left out could not be run.

  auto fields() const {
    return std::tie("model", model, "task", task, "samples", samples, "top1", top1, "top5", top5,
                    "exact_match", exact_match, "micro_f1", micro_f1, "macro_f1", macro_f1, "mae",
                    mae, "rmse", rmse, "r2", r2, "pixel_accuracy", pixel_accuracy, "mean_iou",
                    mean_iou, "map", map, "map50", map50, "map75", map75, "classes", classes,
                    "confusion", confusion, "mistakes", mistakes, "failures", failures);
  }
};

struct EvaluateReport {
  Evaluation first;
  std::optional<Evaluation> second;
  std::vector<Evaluation::Case> changes;  ///< The samples on which the two answer differently.
  std::vector<std::string> warnings;

  auto fields() const {
    return std::tie("*", first, "second", second, "changes", changes, "warnings", warnings);
  }
};

/// Runs a model, or two, on all of the labelled data. `second` may be empty. Needs ferry::tools.
EvaluateReport evaluate(const std::filesystem::path& first, const std::filesystem::path& second,
                        const EvaluateOptions& options);

}  // namespace ferry
