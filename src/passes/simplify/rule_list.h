// Which rules there are, in which order they are tried, and what they are called.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/simplify.h"
#include "passes/simplify/rule.h"

namespace ferry::passes {

// Steps that come before the rules, and can be left out as those can.
inline constexpr std::string_view inlining_step = "inline_functions";
inline constexpr std::string_view inference_step = "infer_shapes";

using RuleNames = std::set<std::string, std::less<>>;

/// Some rules keep state, so make the list anew for each module. `sweep` must outlive it.
Rules ordered_rules(const ir::Module& module, std::size_t largest_folded_bytes, const int& sweep);

/// What the options leave out. A name that stands for nothing gets a warning.
RuleNames skipped_rules(const ir::Module& module, const SimplifyOptions& options,
                        std::vector<std::string>& warnings);

}  // namespace ferry::passes
