// Checking the rewritten model, and finding the rewrites at fault if it differs.
#pragma once

#include <optional>
#include <vector>

#include "compare/reference.h"
#include "ferry/simplify.h"
#include "passes/simplify/driver.h"

namespace ferry::passes {

struct Checked {
  Rewritten rewritten;
  Comparison comparison;
  std::vector<SimplifyReport::LeftOut> left_out;
};

/// Rewrites `module`, leaving out whatever changes its answers. The result differs from the
/// reference only if `module` itself does.
Checked rewrite_and_check(const ir::Module& module, RewritePlan plan,
                          const verification::Reference& reference);

}  // namespace ferry::passes
