#include "accuracy/row_meter.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"

namespace ferry::verification {
namespace {

using Task = Recipe::Task;

double cosine_of(const std::vector<double>& a, const std::vector<double>& b) {
  const auto dot = [](auto& x, auto& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  const double lengths = std::sqrt(dot(a, a) * dot(b, b));
  return lengths > 0 ? dot(a, b) / lengths : a == b;
}

}  // namespace

RowMeter::RowMeter(const ModelHeader& header, const Recipe& recipe)
    : reader_(header, recipe), task_(recipe.task) {}

std::vector<RowMeter::Row> RowMeter::rows_of(const Sample& sample, const Tensors& outputs) const {
  std::vector<Row> rows = reader_.rows(outputs);
  // A fixed batch is filled with copies of one image.
  if (sample.is_image && rows.size() > 1) rows.resize(1);
  return rows;
}

void RowMeter::add_original(const Sample& sample, const Tensors& outputs) {
  for (const Row& row : rows_of(sample, outputs)) {
    if (task_ != Task::regress) continue;
    columns_.resize(std::max(columns_.size(), row.size()));
    for (const auto& [index, label, value] : reader_.measurements(row)) {
      Column& column = columns_[index];
      column.label = label;
      const double deviation = value - column.mean;
      column.mean += deviation / ++column.count;
      column.squared_deviations += deviation * (value - column.mean);
    }
  }
}

void RowMeter::add(const Sample& sample, const Tensors& before, const Tensors& after) {
  const std::vector<Row> were = rows_of(sample, before);
  const std::vector<Row> are = rows_of(sample, after);
  if (!std::ranges::equal(were, are, {}, &Row::size, &Row::size)) {
    fail("output \"{}\" has another shape than the original's", output());
  }
  for (std::size_t i = 0; i < were.size(); ++i, ++rows_) {
    if (task_ == Task::multilabel) add_flags(were[i], are[i]);
    if (task_ == Task::regress) add_values(were[i], are[i]);
    if (task_ == Task::embed) cosines_ += cosine_of(were[i], are[i]);
  }
}

void RowMeter::add_flags(const Row& before, const Row& after) {
  for (std::size_t i = 0; i < before.size(); ++i) {
    const bool was = before[i] >= 0.5, is = after[i] >= 0.5;
    ++flags_.count;
    flags_.before += was;
    flags_.lost += was && !is;
    flags_.added += is && !was;
    flags_.largest_error = std::max(flags_.largest_error, std::abs(after[i] - before[i]));
  }
}

void RowMeter::add_values(const Row& before, const Row& after) {
  for (std::size_t i = 0; i < before.size(); ++i) {
    const double error = std::abs(after[i] - before[i]);
    columns_[i].squared_errors += error * error;
    columns_[i].largest_error = std::max(columns_[i].largest_error, error);
  }
}

void RowMeter::report(Accuracy& accuracy) const {
  if (rows_ == 0) return;
  if (task_ == Task::multilabel) accuracy.flags = flags_;
  if (task_ == Task::embed) accuracy.cosine = std::min(1.0, cosines_ / rows_);
  for (const Column& column : columns_) {
    accuracy.values.push_back({column.label, std::sqrt(column.squared_errors / rows_),
                               column.largest_error,
                               std::sqrt(column.squared_deviations / column.count)});
  }
}

}  // namespace ferry::verification
