// Applies the rules until none applies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "passes/simplify/rule_list.h"

namespace ferry::passes {

/// One rule on one node. A module and a plan always give the same steps, with the same ids.
struct RuleUse {
  std::string_view rule;
  std::uint32_t node = 0;

  friend auto operator<=>(const RuleUse&, const RuleUse&) = default;
};

/// A node that a rule is meant for, and that it left as it was.
struct Decline {
  std::string_view rule;
  std::string node;
  std::string reason;
};

struct RewritePlan {
  std::function<Rules()> rules;  ///< Makes the rules to apply, if they are not simplify's.
  RuleNames skipped_rules;
  std::set<RuleUse> skipped_steps;
  std::size_t largest_folded_bytes = std::numeric_limits<std::size_t>::max();
  std::size_t most_steps = std::numeric_limits<std::size_t>::max();
  bool logs = false;  ///< Says, when verbose, what each rule did or why it declined.
};

struct Rewritten {
  ir::Module module;
  std::vector<RuleUse> steps;
  std::vector<Decline> declines;  ///< A rule declines in every sweep; these are of the last.
  std::string last_node;  ///< Describes the node of the last step, if the plan stopped there.
  bool ran_out_of_sweeps = false;
};

/// Rewrites a copy, in sweeps over all its graphs. Each takes time in proportion to the nodes.
Rewritten rewrite(const ir::Module& original, const RewritePlan& plan);

}  // namespace ferry::passes
