// What generated inputs hold.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "bench/generated_inputs.h"
#include "ir/graph.h"
#include "model_file/header.h"

namespace ferry::verification {

/// If a model refuses one style, or answers it with NaN, the next is likelier to suit it.
enum class Style {
  varied,    ///< Floats of both signs, indices over their whole tables, masks with padding.
  positive,  ///< Floats from 0.25 to 1, and integers of 1.
  zeros,     ///< The same floats, and integers of 0.
};

/// Seeded inputs that are valid as far as the graph and the inputs' names tell.
class ValueMaker {
 public:
  explicit ValueMaker(const ir::Module& module);

  Tensors make(const ModelHeader& header, const InputShapes& shapes, Style style,
               unsigned seed) const;

 private:
  std::map<std::string, std::int64_t> table_sizes_;  // Of the inputs that are used as indices.
};

}  // namespace ferry::verification
