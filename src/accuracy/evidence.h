// The original model's answers on the user's data, divided into calibration and judging.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "accuracy/row_meter.h"
#include "accuracy/scores_output.h"
#include "accuracy/task_meter.h"
#include "data/samples.h"
#include "ferry/accuracy.h"
#include "ir/graph.h"

namespace ferry::verification {

struct Answers {
  std::vector<Sample> samples;
  std::vector<Tensors> outputs;  ///< One for each sample.

  std::size_t rows() const;
};

struct Evidence {
  Answers calibration;
  Answers held_out;  ///< Empty, if there is only one sample.
  bool is_generated = false;
  std::optional<Recipe::Task> task;  ///< Absent if nobody has said it.
  bool has_recipe = false;
  std::vector<std::string> names_from_data;  ///< For a model whose classes had none.
  std::optional<ScoresOutput> scores;
  std::optional<TaskMeter> task_meter;  ///< An empty one, for boxes or masks.
  std::optional<RowMeter> row_meter;    ///< Likewise, for flags, values or an embedding.
  std::vector<std::string> warnings;
  std::string unchecked;  ///< Why the judged answers show nothing; empty if they do.

  std::size_t rows() const { return calibration.rows() + held_out.rows(); }
  const Answers& judged() const { return held_out.samples.empty() ? calibration : held_out; }

  /// Those of all samples, if there are scores.
  std::vector<LabelledLogits> logit_rows() const;
};

Evidence gather_evidence(const ir::Module& original, const AccuracyOptions& options, int threads,
                         const std::string& name);

/// Whether the name says that an output holds embeddings.
bool is_named_as_embedding(const std::string& name);

}  // namespace ferry::verification
