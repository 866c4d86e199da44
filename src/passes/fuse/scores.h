// What happens to attention's scores between the first product and the Softmax: a scale, and masks.
#pragma once

#include <string>
#include <vector>

#include "passes/fuse/context.h"
#include "passes/fuse/heads.h"

namespace ferry::passes::fusion {

/// One mask, as something that is added to the scores.
struct MaskTerm {
  enum class Kind {
    added,        ///< `number * value`
    hides_true,   ///< `number` where the value is true, and 0 elsewhere
    hides_false,  ///< The opposite.
  };

  Kind kind = Kind::added;
  Value* value = nullptr;
  float number = 1;
  const Value* scores = nullptr;  ///< Those that it is applied to.
};

struct Scores {
  const Node* product = nullptr;
  double scale = 1;
  std::vector<MaskTerm> masks;
  std::string obstacle;  ///< If it is not empty, the rest means nothing.
};

enum class Product { none, plain, second_transposed };

/// Whether it is a MatMul, or an Einsum that is one.
Product product_of(const Node& node);

/// The count of nodes from a product of two activations to this value, if there is one near.
std::optional<int> distance_from_product(const Value& value);

Scores read_scores(const Node& softmax, const ObservedShapes& shapes);

/// Whether each mask can be given as [batch or 1, heads or 1, queries, keys].
bool masks_suit(const Scores& scores, const Heads& queries, const ObservedShapes& shapes);

/// A packed operand of the fused attention.
struct Operand {
  Value* value;
  const Heads& heads;
};

/// The sum of the masks in that form; or nothing. With `zeroes_dead_rows`, a query that may see no
/// key is to give zeros, and not NaN.
AttentionBias make_bias(const Scores& scores, const Operand& queries, const Operand& keys,
                        std::int64_t value_size, bool zeroes_dead_rows, Node& before,
                        Rewriter& rewriter, Context& context);

}  // namespace ferry::passes::fusion
