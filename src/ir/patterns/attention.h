// Softmax(scale * Q K + masks) V
//
// How Q, K and V are cut into heads is no part of it: each consumer has its own layout to reach.
#pragma once

#include <vector>

#include "base/declined.h"
#include "ir/graph.h"

namespace ferry::ir {

struct Attention {
  /// One mask, as something that is added to the scaled scores.
  struct Mask {
    enum class Kind {
      added,        ///< `number * value`
      hides_true,   ///< `number` where the value is true, and 0 elsewhere
      hides_false,  ///< The opposite.
    };
    Kind kind = Kind::added;
    Value* value = nullptr;
    float number = 1;
    const Value* scores = nullptr;  ///< The scores after this mask.
    bool has_effect = true;         ///< False if it is constant and hides nothing.
  };

  const Node* product = nullptr;  ///< Q K
  const Node* mixing = nullptr;   ///< Softmax(...) V
  double scale = 1;
  std::vector<Mask> masks;
  /// The values from the Softmax's input back to Q K. A step may be a Reshape, or may broadcast.
  std::vector<const Value*> scores;
  std::int64_t axis = -1;         ///< The Softmax's. Before opset 13 it spans those after it too.
  bool zeroes_dead_rows = false;  ///< A fully masked query gives zeros, not NaN.

  /// Whether it is MatMuls, with no Reshape between them and at most one mask, added as it is.
  bool is_plain() const;
};

OrDeclined<Attention> match_attention(const Node& softmax);

/// Whether it is a Softmax between two products of activations, in whatever form.
bool looks_like_attention(const Node& softmax);

/// p, if the value is Where(IsNaN(p), 0, p) of a Softmax, as PyTorch exports it; else the value.
const Value& without_nan_guard(const Value& value);

enum class Product { none, plain, second_transposed };

/// Whether it is a MatMul, or an Einsum that is one.
Product product_of(const Node& node);

}  // namespace ferry::ir
