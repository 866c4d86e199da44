// The inputs on which models are compared.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ferry/recipe.h"
#include "ferry/tensor.h"

namespace ferry::verification {

struct SampleSettings {
  std::vector<std::string> data;    ///< As `--data` takes them.
  std::vector<Tensors> given;       ///< Samples in memory. An input that one lacks is generated.
  std::vector<std::string> shapes;  ///< Sizes for generated inputs, as `--shape` takes them.
  std::optional<Recipe> recipe;     ///< For images, in place of the model's own.
  int count = 0;                    ///< The least number of samples to generate.
  std::size_t most_data = 16;       ///< Of more samples in `data`, this many are spread evenly.
  /// Whether to go beyond the data and the shapes above, to other sizes of each dynamic axis.
  bool adds_other_sizes = true;
  /// If false, the other sizes are tiled from the data, if any, so that noise cannot dominate.
  bool adds_noise = true;
};

struct Sample {
  std::string title;  ///< Its file, or the sizes that it was generated at.
  /// An image is read anew each time, so that a folder of them is never in memory at once.
  std::function<Tensors()> inputs;
  bool is_image = false;     ///< Then the title is its path.
  std::size_t rows = 1;      ///< The examples in it, if it is a batch of arrays.
  std::vector<int> classes;  ///< The right class of each row, if they are known.
};

}  // namespace ferry::verification
