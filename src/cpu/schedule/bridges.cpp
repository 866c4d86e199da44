#include "cpu/schedule/bridges.h"

#include <map>
#include <numeric>
#include <ranges>

#include "cpu/schedule/prepare.h"
#include "cpu/schedule/schedule.h"

namespace ferry::cpu {
namespace {

using ir::Node;
using ir::Value;

constexpr int no_region = -1;

bool can_bridge(const Node& node) {
  // ONNX Runtime makes int8 layers of these, and of what lies between them.
  if (node.op().ends_with("uantizeLinear") || node.op().ends_with("Integer")) return false;
  const dense::Operator* op = dense::find_operator(node);
  const auto suits = [](const Value* x) {
    return !x || (x->type() && dense::is_supported(*x->type()));
  };
  return op && op->run && node.inputs().size() >= op->inputs &&
         node.outputs().size() <= op->most_outputs && std::ranges::all_of(node.inputs(), suits) &&
         std::ranges::all_of(node.outputs(), suits) && !(op->check && op->check(node));
}

class Joiner {
 public:
  Joiner(const ir::Graph& graph, const Partition& partition)
      : regions_(partition.regions), region_of_(graph.nodes().size(), no_region) {
    for (int region = 0; region < std::ssize(regions_); ++region) {
      for (const int id : regions_[region]) region_of_[id] = region;
    }
    for (const Node* node : graph.nodes()) {
      for (const Value* input : node->inputs()) {
        if (input && input->producer()) edges_.emplace_back(input->producer()->id(), node->id());
      }
    }
    choose_members(graph.nodes());
  }

  /// The connected sets of members that hold more than one region.
  std::vector<std::vector<int>> sets() const {
    const std::vector<int> exits = count_exits();
    std::vector<int> leaders(is_member_.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader_of = [&](int node) {
      while (leaders[node] != node) node = leaders[node] = leaders[leaders[node]];
      return node;
    };
    for (const auto& [from, to] : edges_) {
      if (is_member_[from] && is_member_[to] && exits[from] == exits[to])
        leaders[leader_of(from)] = leader_of(to);
    }
    std::vector<std::vector<int>> sets(leaders.size());
    std::vector<int> counts(leaders.size());
    for (int node = 0; node < std::ssize(leaders); ++node) sets[leader_of(node)].push_back(node);
    for (const std::vector<int>& region : regions_) ++counts[leader_of(region.front())];
    std::erase_if(sets, [&](auto& set) { return set.empty() || counts[leader_of(set[0])] < 2; });
    return sets;
  }

 private:
  /// The regions' nodes, and those on a path of dense operators from one region to another.
  void choose_members(const std::vector<Node*>& nodes) {
    std::vector<bool> follows, is_dense;
    for (const Node* node : nodes) {
      follows.push_back(region_of_[node->id()] != no_region);
      is_dense.push_back(!follows.back() && can_bridge(*node));
    }
    is_member_ = follows;
    for (const auto& [from, to] : edges_) {
      if (follows[from] && is_dense[to]) follows[to] = true;
    }
    for (const auto& [from, to] : edges_ | std::views::reverse) {
      if (is_member_[to] && follows[from]) is_member_[from] = true;
    }
  }

  /// The most times that a path to each node leaves the members. Equal counts keep a set convex.
  std::vector<int> count_exits() const {
    std::vector<int> exits(is_member_.size());
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (const auto& [from, to] : edges_) {
        const int least = exits[from] + (is_member_[from] && !is_member_[to] ? 1 : 0);
        if (exits[to] >= least) continue;
        has_grown = true;
        exits[to] = least;
        if (region_of_[to] == no_region) continue;
        for (const int id : regions_[region_of_[to]]) exits[id] = least;
      }
    }
    return exits;
  }

  const std::vector<std::vector<int>>& regions_;
  std::vector<int> region_of_;
  std::vector<std::pair<int, int>> edges_;  ///< In the order of their readers.
  std::vector<bool> is_member_;
};

bool can_schedule(const ir::Module& whole, const std::vector<Node*>& nodes,
                  const std::vector<int>& ids, Engine& engine) {
  std::vector<const Node*> own;
  std::ranges::transform(ids, std::back_inserter(own), [&](int id) { return nodes[id]; });
  ir::Module module = extract(whole, own, {.keeps_empty_weights = true}).module;
  ThreadPool one(1);
  try {
    return prepare(module, engine.machine(), one).empty() &&
           Schedule::obstacles_in(std::move(module), engine, one).empty();
  } catch (const Error& error) {
    rethrow_if_ours(error);
    return false;
  }
}

}  // namespace

std::vector<std::vector<int>> join_regions(const ir::Module& module, Partition& partition,
                                           Engine& engine) {
  std::vector<std::vector<int>> sets = Joiner(module.graph(), partition).sets();
  const std::vector<Node*> nodes = module.graph().nodes();
  std::erase_if(sets, [&](const auto& set) { return !can_schedule(module, nodes, set, engine); });
  for (const std::vector<int>& set : sets) {
    for (const int id : set) partition.reasons[id].clear();
    std::erase_if(partition.regions,
                  [&](const auto& region) { return std::ranges::binary_search(set, region[0]); });
  }
  return sets;
}

}  // namespace ferry::cpu
