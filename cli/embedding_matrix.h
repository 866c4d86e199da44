#pragma once

#include "model/pipeline/results.h"

namespace ferry::cli {

/// Gathers a run's vectors into NAME.npy, with each row's input on a line of NAME.names.txt.
class EmbeddingMatrix {
 public:
  /// Refuses at once a place that cannot be written.
  EmbeddingMatrix(const std::filesystem::path& path, OutputWriter writer);

  /// An input that failed gets no row.
  void add(const RunResult& result);

  /// Returns a line that says what it wrote.
  std::string write() const;

 private:
  std::filesystem::path path_, names_path_;
  OutputWriter writer_;
  std::vector<float> values_;
  std::int64_t rows_ = 0;
  std::string names_;
};

}  // namespace ferry::cli
