#include "passes/simplify/driver.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "analysis/shapes.h"
#include "base/log.h"

namespace ferry::passes {
namespace {

/// A sweep collapses whole chains, so real models need only a few.
constexpr int most_sweeps = 32;
/// A rule that edits a node in place may open the way for another on the same node.
constexpr int most_rewrites_in_a_visit = 8;

class Driver {
 public:
  Driver(Rewritten& result, const RewritePlan& plan)
      : result_(result),
        plan_(plan),
        infers_(!plan.skipped_rules.contains(inference_step)),
        logs_(plan.logs && log::is_verbose()),
        rewriter_(result.module),
        rules_(plan.rules ? plan.rules()
                          : ordered_rules(result.module, plan.largest_folded_bytes, sweep_)) {
    std::erase_if(rules_, [&](const Rule& rule) { return plan.skipped_rules.contains(rule.name); });
  }

  void run() {
    if (infers_) analysis::infer_shapes(result_.module);
    bool changed = true;
    // Some rules wait for the second sweep.
    for (; (changed || sweep_ < 2) && sweep_ < most_sweeps && !must_stop(); ++sweep_) {
      const std::size_t steps_before = result_.steps.size();
      result_.declines.clear();
      sweep();
      changed = result_.steps.size() > steps_before;
    }
    result_.ran_out_of_sweeps = changed && !must_stop();
    for (const auto& [rule, node, reason] : result_.declines) {
      if (logs_) log::detail(fmt::format("{} declined {}: {}", rule, node, reason));
    }
    if (infers_) analysis::declare_shapes(result_.module);
  }

 private:
  bool must_stop() const { return result_.steps.size() >= plan_.most_steps; }

  void sweep() {
    Graph& main = result_.module.graph();
    erase_unused_initializers(main);
    for (Node* node : main.all_nodes()) {
      if (node->is_erased() || rewriter_.erase_if_unused(*node)) continue;
      for (Graph* nested : node->subgraphs()) erase_unused_initializers(*nested);
      for (int i = 0; i < most_rewrites_in_a_visit && !node->is_erased(); ++i) {
        if (must_stop()) return;
        if (infers_) rewriter_.infer(*node);
        if (!try_rules(*node)) break;
      }
    }
  }

  void erase_unused_initializers(const Graph& graph) {
    for (Value* initializer : graph.initializers()) rewriter_.erase_if_unused(*initializer);
  }

  const std::vector<const Rule*>& rules_for(const Node& node) {
    const auto [entry, is_new] = rules_by_op_.try_emplace(node.is_standard() ? node.op() : "");
    if (is_new) {
      for (const Rule& rule : rules_) {
        if (rule.ops.empty() || std::ranges::count(rule.ops, entry->first) > 0) {
          entry->second.push_back(&rule);
        }
      }
    }
    return entry->second;
  }

  /// Applies the first rule that takes the node, if any does.
  bool try_rules(Node& node) {
    const bool would_be_last = result_.steps.size() + 1 == plan_.most_steps;
    // Afterwards, the node may be gone.
    const std::string title = logs_ || would_be_last ? describe(node) : "";
    for (const Rule* rule : rules_for(node)) {
      const RuleUse step = {rule->name, node.id()};
      if (plan_.skipped_steps.contains(step)) continue;
      const auto [kind, note] = rule->apply(node, rewriter_);
      if (kind == Outcome::Kind::declined) {
        result_.declines.push_back({rule->name, describe(node), note});
      }
      if (kind != Outcome::Kind::rewritten) continue;
      if (logs_) {
        log::detail(fmt::format("{} on {}{}{}", rule->name, title, note.empty() ? "" : ": ", note));
      }
      result_.steps.push_back(step);
      if (would_be_last) result_.last_node = title;
      return true;
    }
    return false;
  }

  Rewritten& result_;
  const RewritePlan& plan_;
  const bool infers_;
  const bool logs_;
  int sweep_ = 0;
  Rewriter rewriter_;
  Rules rules_;
  std::unordered_map<std::string, std::vector<const Rule*>> rules_by_op_;
};

}  // namespace

Rewritten rewrite(const ir::Module& original, const RewritePlan& plan) {
  Rewritten result{original.clone()};
  Driver(result, plan).run();
  ir::check_invariants(result.module);
  return result;
}

}  // namespace ferry::passes
