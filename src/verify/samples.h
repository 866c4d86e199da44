// The inputs on which models are compared.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferry/recipe.h"
#include "ferry/tensor.h"

namespace ferry::verify {

struct SampleSettings {
  std::vector<std::string> data;    ///< As `--data` takes them. None is generated inputs.
  std::vector<Tensors> given;       ///< Samples in memory. An input that one lacks is generated.
  std::vector<std::string> shapes;  ///< Sizes for generated inputs, as `--shape` takes them.
  std::optional<Recipe> recipe;     ///< For pictures, in place of the model's own.
  int count = 0;                    ///< The least number of samples to generate.
};

struct Sample {
  std::string title;  ///< Its file, or the sizes that it was generated at.
  Tensors inputs;
};

}  // namespace ferry::verify
