#pragma once

#include <optional>
#include <string>
#include <vector>

#include "accuracy/top1.h"
#include "data/class_names.h"
#include "data/samples.h"
#include "model_file/header.h"

namespace ferry::verification {

/// The output that holds class scores.
struct ScoresOutput {
  std::string name;
  Scores kind = Scores::logits;
  ClassNames classes;
  bool is_certain = false;  ///< If not, it is only shaped like one.

  std::vector<LabelledLogits> logit_rows(const Sample& sample, const Tensors& outputs) const;
};

/// With no task, an output that is shaped as class scores is measured as those too.
std::optional<ScoresOutput> find_scores(ModelHeader header, Recipe recipe, const Tensors& outputs,
                                        std::optional<Recipe::Task> task,
                                        const std::vector<std::string>& synsets);

}  // namespace ferry::verification
