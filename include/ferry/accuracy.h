#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "ferry/fields.h"
#include "ferry/recipe.h"
#include "ferry/tensor.h"

namespace ferry {

/// What a step that trades accuracy for speed may lose, and the data that it is judged on.
/// docs/accuracy.md has the rules.
struct AccuracyOptions {
  /// Images, texts, .npy and .npz files, and folders of those or of test_data_set_N folders.
  std::vector<std::string> data;
  std::vector<Tensors> samples;        ///< More of the same, in memory.
  std::vector<std::string> test_data;  ///< To judge on, in place of a part of `data`.
  /// Files of class names, or CSV tables of each image's class. Their content tells which.
  std::vector<std::string> labels;
  std::optional<Recipe> recipe;  ///< For images, in place of the model's own.
  double max_drop = 1;           ///< In points of top-1. The other limits follow from it.
  Meaning meaning;               ///< Overrides the recipe.
  /// For the task `regress`: the most that a value may move, in its own units.
  std::optional<double> max_error;

  auto fields() {
    namespace common = common_options;
    return std::tuple(
        Option(data, common::data), Option(samples, common::samples),
        Option(test_data, OptionInfo{"test_data", "PATH",
                                     "Samples to judge accuracy on (a part of --data, held out)"}
                              .as(common::Form::paths)),
        Option(
            labels,
            OptionInfo{
                "labels", "FILE",
                "The class names in class order, or a CSV of each image's class, or each in turn"}
                .as(common::Form::paths)),
        Option(recipe, common::recipe), Option(meaning, {"meaning"}),
        Option(max_drop, common::max_drop),
        Option(max_error,
               {"max_error", "X",
                "For the task regress: the most that a value may move, in its own units"}));
  }
};

/// How near a changed model's answers are to the original's.
struct Accuracy {
  struct Output {
    std::string name;
    double snr_db = 300;              ///< Over all samples; 300 if equal.
    double cosine = 1;                ///< The mean over the vectors along its last axis.
    std::optional<double> agreement;  ///< Of integers: the share that are equal.
  };

  /// A sample whose top-1 class changed.
  struct Change {
    std::string sample;  ///< Its file, and for arrays its row.
    bool is_picture = false;
    std::string before;
    std::string after;
    std::string label;  ///< The right class, or empty if that is not known.
    float probability_before = 0;
    float probability_after = 0;
  };

  /// Shares are from 0 to 1, and drops are in points.
  struct Top1 {
    double agreement = 1;           ///< As counted.
    double expected_agreement = 1;  ///< On more data of the same kind.
    double expected_drop = 0;       ///< Likewise.
    double drop_low = 0;            ///< With `drop_high`, a 90% interval for the drop.
    double drop_high = 0;           ///< The budget is checked against this.
    std::size_t labelled = 0;       ///< If it is 0, `before` and `after` are too.
    double before = 0;
    double after = 0;
    std::vector<Change> changes;
  };

  /// A detector's boxes, matched with the original's by class and overlap.
  struct Boxes {
    std::size_t before = 0;              ///< Those that the original finds.
    std::size_t lost = 0;                ///< Of those, the ones without a match.
    std::size_t added = 0;               ///< The changed model's without a match.
    double agreement = 1;                ///< The share of both models' boxes that have a match.
    double overlap = 1;                  ///< The mean intersection over union (IoU) of the matches.
    std::optional<double> mask_overlap;  ///< The same for their masks.
    std::optional<double> keypoint_similarity;  ///< The mean OKS of their keypoints.
  };

  /// A segmentation's classes, against the original's.
  struct Masks {
    double agreement = 1;  ///< The share of pixels that keep their class.
    double overlap = 1;    ///< The mean IoU over the classes.
  };

  /// A multi-label model's flags, one for each sample and label, raised at a probability of 0.5.
  struct Flags {
    std::size_t count = 0;
    std::size_t before = 0;    ///< Those that the original raises.
    std::size_t lost = 0;      ///< Of those, the ones that are no longer raised.
    std::size_t added = 0;     ///< Those that only the changed model raises.
    double largest_error = 0;  ///< Of a probability.
  };

  /// One of a regression model's values, against the original's, in its own units.
  struct Value {
    std::string label;
    double rms_error = 0;
    double largest_error = 0;
    double spread = 0;  ///< The standard deviation of the original's answers.
  };

  bool is_within_budget = false;
  /// The part of the budget that is used, by the tightest measure: above 1 is past it. It grows
  /// smoothly with the error, and is infinite for a model that fails or gives NaN.
  double budget_used = 0;
  std::string budget;  ///< The limits, in words.
  std::string reason;  ///< Which one is broken, if any.

  std::size_t samples = 0;    ///< Images, or rows of arrays.
  bool is_held_out = false;   ///< None of them was used for calibration.
  bool is_generated = false;  ///< There was no data, so they are random.
  double snr_db = 300;        ///< Of the worst output.
  std::vector<Output> outputs;
  std::optional<Top1> top1;      ///< For a classifier.
  std::optional<Boxes> boxes;    ///< For a detector.
  std::optional<Masks> masks;    ///< For a segmentation model.
  std::optional<Flags> flags;    ///< For a multi-label model.
  std::vector<Value> values;     ///< For a regression model.
  std::optional<double> cosine;  ///< For an embedding: the mean over the samples.
};

}  // namespace ferry
