#include "runtime/class_scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>

#include "base/elements.h"
#include "base/error.h"
#include "base/tensor.h"
#include "runtime/input_check.h"

namespace ferry {
namespace {

/// The classes in [batch,classes], [batch,classes,1,1] or [classes]; -1 if a free axis hides them.
/// Nothing for the shape of a picture's worth of scores, or of boxes.
std::optional<std::int64_t> class_count(const Shape& shape) {
  if (shape.empty()) return 1;
  std::int64_t classes = 1;
  bool has_free_axis = false;
  for (const std::int64_t size : std::span(shape).subspan(shape.size() > 1 ? 1 : 0)) {
    if (size == 0 || (size > 1 && classes > 1)) return std::nullopt;
    has_free_axis = has_free_axis || size < 0;
    classes = std::max(classes, size);
  }
  return has_free_axis && classes == 1 ? -1 : classes;
}

/// How much an output looks like the scores; 0 if it cannot be them.
int promise_of(const TensorInfo& output, Activation activation, std::size_t label_count) {
  using enum ElementType;
  const bool is_float = output.type == float32 || output.type == float16 ||
                        output.type == float64 || output.type == bfloat16;
  const auto classes = output.shape ? class_count(*output.shape) : -1;
  if (!is_float || !classes) return 0;
  const auto is_named = [&](std::string_view word) {
    return output.name.find(word) != std::string::npos;
  };
  const bool matches_labels = *classes == static_cast<std::int64_t>(label_count);
  const bool is_finished = activation != Activation::none && activation != Activation::unknown;
  const bool has_name = !is_named("aux") && (is_named("logit") || is_named("prob"));
  return 1 + (matches_labels ? 2 : 0) + (is_finished || has_name ? 1 : 0);
}

bool is_distribution(std::span<const double> scores) {
  return std::ranges::min(scores) >= 0 && std::ranges::max(scores) <= 1 &&
         (scores.size() == 1 ||
          std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) < 2e-3);
}

void make_probabilities(std::span<double> scores, Activation activation) {
  if (activation == Activation::softmax || activation == Activation::sigmoid) return;
  if (activation == Activation::unknown && is_distribution(scores)) return;
  if (activation == Activation::log_softmax) {
    for (double& score : scores) score = std::exp(score);
  } else if (scores.size() == 1) {
    scores[0] = 1 / (1 + std::exp(-scores[0]));  // A softmax of one logit is always 1.
  } else {
    const double largest = std::ranges::max(scores);
    double total = 0;
    for (double& score : scores) total += score = std::exp(score - largest);
    for (double& score : scores) score /= total;
  }
}

/// Of equal scores, the lower class comes first.
std::vector<int> best_classes(std::span<const double> scores, std::size_t top) {
  std::vector<int> classes(scores.size());
  std::iota(classes.begin(), classes.end(), 0);
  top = std::min(top, classes.size());
  std::ranges::partial_sort(classes, classes.begin() + top, {},
                            [&](int index) { return std::pair(-scores[index], index); });
  classes.resize(top);
  return classes;
}

}  // namespace

ClassScores::ClassScores(const ModelHeader& header, std::vector<std::string> labels)
    : model_name_(header.name), labels_(std::move(labels)) {
  int best_promise = 0;
  std::size_t best = 0;
  for (std::size_t i = 0; i < header.outputs.size(); ++i) {
    const int promise = promise_of(header.outputs[i], header.activations[i], labels_.size());
    if (promise > best_promise) {
      best_promise = promise;
      best = i;
    }
  }
  if (best_promise == 0) {
    refuse(
        "{}: gives {}, expected class scores as floats of shape [batch,classes]; if it is not a "
        "classifier, say so in the recipe's task",
        model_name_, describe(header.outputs));
  }
  const TensorInfo& output = header.outputs[best];
  output_name_ = output.name;
  activation_ = header.activations[best];
  if (output.shape && class_count(*output.shape) > 0)
    check_label_count(*class_count(*output.shape));
}

void ClassScores::check_label_count(std::int64_t classes) const {
  if (!labels_.empty() && static_cast<std::int64_t>(labels_.size()) != classes) {
    refuse(
        "{}: output \"{}\" has {} classes, but there are {} labels; give one label for each "
        "class, in class order",
        model_name_, output_name_, classes, labels_.size());
  }
}

std::vector<std::vector<Prediction>> ClassScores::rank(const Tensors& outputs, int top) const {
  if (top < 1) refuse("top is {}, expected 1 or more", top);
  const Tensor& output = outputs.at(output_name_);
  const std::optional<std::int64_t> classes = class_count(output.shape());
  if (!classes) {
    refuse("{}: output \"{}\" is {}, expected class scores of shape [batch,classes]", model_name_,
           output_name_, describe(output));
  }
  check_label_count(*classes);

  const auto check_numbers = [&](std::span<const double> scores) {
    if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) {
      fail("{}: output \"{}\" holds NaN or infinity; check the weights and the input's range",
           model_name_, output_name_);
    }
  };
  std::vector<double> values = to_doubles(output);
  check_numbers(values);
  std::vector<std::vector<Prediction>> rows;
  for (std::size_t start = 0; start < values.size(); start += *classes) {
    const std::span scores = std::span(values).subspan(start, *classes);
    const std::vector<int> best = best_classes(scores, top);
    make_probabilities(scores, activation_);
    check_numbers(scores);
    std::vector<Prediction>& row = rows.emplace_back();
    for (const int index : best) {
      row.push_back({index, labels_.empty() ? std::to_string(index) : labels_[index],
                     static_cast<float>(scores[index])});
    }
  }
  return rows;
}

std::vector<Prediction> ClassScores::rank_one(const Tensors& outputs, int top) const {
  auto rows = rank(outputs, top);
  if (rows.size() != 1) {
    refuse("{}: output \"{}\" is {} for one picture, expected one row of class scores", model_name_,
           output_name_, describe(outputs.at(output_name_)));
  }
  return std::move(rows.front());
}

}  // namespace ferry
