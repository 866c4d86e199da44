// How a simplification is declared. See "Adding a rule" in docs/graph.md.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "ir/rewriter.h"

namespace ferry::passes {

using ir::Attribute;
using ir::Dim;
using ir::Dims;
using ir::Graph;
using ir::Ints;
using ir::Node;
using ir::Rewriter;
using ir::Value;

/// What came of trying a rule on a node. Only `rewritten` may follow an edit.
struct Outcome {
  enum class Kind { no_match, declined, rewritten };

  Kind kind = Kind::no_match;
  std::string note;
};

/// The pattern is not there.
inline Outcome no_match() { return {}; }

/// The pattern is there, but the rewrite would be wrong or a loss. Say which value stopped it.
inline Outcome declined(std::string why) { return {Outcome::Kind::declined, std::move(why)}; }

inline Outcome rewritten(std::string what = {}) {
  return {Outcome::Kind::rewritten, std::move(what)};
}

/// A rule looks at one node and its neighbours without changing anything, and then edits through
/// the rewriter. Each rewrite must leave the graph simpler, so that repeating them comes to an end.
struct Rule {
  std::string_view name;              ///< As reports and --skip-optimization spell it.
  std::vector<std::string_view> ops;  ///< The ONNX operators to try it on; none means every node.
  std::function<Outcome(Node&, Rewriter&)> apply;
};

using Rules = std::vector<Rule>;

// The families that stand on symbolic shapes, in the order in which to try them. Folding keeps
// state, so make them anew for each module.

/// Constant nodes into initializers, and nodes whose results are known into constants.
/// No result over `largest_bytes` is stored unless it takes the place of as much.
Rules folding_rules(const ir::Module& module, std::size_t largest_bytes = SIZE_MAX);
/// Shorter ways to compute what a model computes from shapes.
Rules shape_rules();
/// Reshape, Squeeze, Unsqueeze, Flatten and Expand: no-ops, chains and constant targets.
Rules reshape_rules();

}  // namespace ferry::passes
