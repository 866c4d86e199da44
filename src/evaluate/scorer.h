// A task's measure: it reads the labels, takes the answers one by one, and gives the figures.
#pragma once

#include <memory>

#include "data/class_names.h"
#include "evaluate/dataset.h"

namespace ferry::evaluation {

/// A sample's label and its answer, in words.
struct Verdict {
  std::string truth;
  std::string answer;
  double fault = 0;  ///< Above 0 for a mistake, and the higher the worse.
};

class Scorer {
 public:
  virtual ~Scorer() = default;

  virtual bool is_labelled(std::size_t sample) const = 0;
  virtual AnswerOptions asks() const = 0;
  /// An Error costs this sample.
  virtual Verdict add(std::size_t sample, const Answer& answer) = 0;
  virtual void report(Evaluation& evaluation) const = 0;
};

struct Setting {
  const Dataset& data;
  verification::ClassNames classes;  ///< Their count is 0 if the model does not declare it.
  std::optional<double> threshold;
  std::vector<std::string>& warnings;
  std::vector<std::string>& absent;  ///< As in Dataset.

  /// The class that a cell names. Refuses, with the place, one that the model lacks.
  int class_named(const std::string& cell, const std::string& place) const;
};

std::unique_ptr<Scorer> score_classes(const Setting& setting);
std::unique_ptr<Scorer> score_labels(const Setting& setting);
std::unique_ptr<Scorer> score_values(const Setting& setting);
std::unique_ptr<Scorer> score_pixels(const Setting& setting);
std::unique_ptr<Scorer> score_boxes(const Setting& setting, bool has_keypoints);

/// How often a class is in the labels, in the answers, and rightly in the answers.
struct Tally {
  std::int64_t actual = 0, predicted = 0, right = 0;

  Evaluation::Class figures(std::string label) const;
};

using Confusion = std::vector<std::vector<std::int64_t>>;
std::vector<Tally> tallies_of(const Confusion& confusion);

/// Sets `classes` and `macro_f1`.
void report_tallies(const std::vector<Tally>& tallies, const verification::ClassNames& classes,
                    Evaluation& evaluation);

inline double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

/// The mean of a figure over the classes that have it.
double mean_of(const Evaluation& evaluation, std::optional<double> Evaluation::Class::* figure);

/// The cell under the heading that says "label" or the like, or else the only one.
const std::string& label_cell(const Entry& entry);

/// The column of each class, if the header names them all.
std::optional<std::vector<std::size_t>> columns_of_classes(const Entry& entry,
                                                           const verification::ClassNames& classes);

/// As a spreadsheet writes it, with a point or a comma.
std::optional<double> number_in(std::string cell);

}  // namespace ferry::evaluation
