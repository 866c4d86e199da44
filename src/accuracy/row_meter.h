// Judges a multi-label model by its flags, a regression by its values, and an embedding by its
// direction, summed over many samples.
#pragma once

#include <vector>

#include "data/samples.h"
#include "ferry/accuracy.h"
#include "tasks/row_reader.h"

namespace ferry::verification {

class RowMeter {
 public:
  RowMeter(const ModelHeader& header, const Recipe& recipe);

  const std::string& output() const { return reader_.output().name; }

  /// Takes each of the original's answers once, for the spread of its values.
  void add_original(const Sample& sample, const Tensors& outputs);

  void add(const Sample& sample, const Tensors& before, const Tensors& after);

  /// Sets `flags`, `values` or `cosine`.
  void report(Accuracy& accuracy) const;

 private:
  using Row = RowReader::Row;

  struct Column {
    std::string label;
    double count = 0, mean = 0, squared_deviations = 0;  ///< Of the original's answers.
    double squared_errors = 0, largest_error = 0;
  };

  std::vector<Row> rows_of(const Sample& sample, const Tensors& outputs) const;
  void add_flags(const Row& before, const Row& after);
  void add_values(const Row& before, const Row& after);

  RowReader reader_;
  Recipe::Task task_;
  std::size_t rows_ = 0;
  Accuracy::Flags flags_;
  std::vector<Column> columns_;
  double cosines_ = 0;
};

}  // namespace ferry::verification
