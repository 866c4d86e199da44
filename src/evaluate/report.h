// An evaluation as text, as a table and as a page.
#pragma once

#include "ferry/evaluate.h"

namespace ferry::evaluation {

std::string to_text(const EvaluateReport& report);
std::string to_csv(const EvaluateReport& report);
/// `depth` is the recipe's, for the thumbnails.
std::string to_html(const EvaluateReport& report, int depth);

/// A figure of an Evaluation or of one of its classes, with its name and its form.
template <typename Owner>
struct Figure {
  std::string_view title;
  std::optional<double> Owner::* member;
  bool is_share = true;

  std::string text_for(const Owner& owner) const;
};

/// Those that its task has.
std::vector<Figure<Evaluation>> figures_of(const Evaluation& evaluation);
std::vector<Figure<Evaluation::Class>> class_figures_of(const Evaluation& evaluation);

/// The first model's classes that are in the labels, the weakest first.
std::vector<std::size_t> weakest_first(const Evaluation& evaluation);

/// The class with the same name, or else one with no figures.
Evaluation::Class counterpart_in(const Evaluation& other, const Evaluation& own, std::size_t index);

/// "3 answers changed: 2 to the right one, and 1 from it"
std::string changes_text(const EvaluateReport& report);

}  // namespace ferry::evaluation
