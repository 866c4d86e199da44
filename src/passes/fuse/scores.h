// Attention's scores and masks, as the fused operator takes them.
#pragma once

#include <string>
#include <vector>

#include "ir/patterns/attention.h"
#include "passes/fuse/context.h"
#include "passes/fuse/heads.h"

namespace ferry::passes::fusion {

using MaskTerm = ir::Attention::Mask;

/// Drops the masks that hide nothing, and the Expands before the rest. Returns why the fused
/// operator cannot stand for these scores, or "".
std::string settle_scores(ir::Attention& attention, const ObservedShapes& shapes);

/// Whether each mask can be given as [batch or 1, heads or 1, queries, keys].
bool masks_suit(const ir::Attention& attention, const Heads& queries, const ObservedShapes& shapes);

/// A packed operand of the fused attention.
struct Operand {
  Value* value;
  const Heads& heads;
};

/// The sum of the masks in that form; or nothing. With `zeroes_dead_rows`, a query that may see no
/// key is to give zeros, and not NaN.
AttentionBias make_bias(const ir::Attention& attention, const Operand& queries, const Operand& keys,
                        std::int64_t value_size, bool zeroes_dead_rows, Node& before,
                        Rewriter& rewriter, Context& context);

}  // namespace ferry::passes::fusion
