#include "cpu/plan/partition.h"

#include <numeric>

#include "cpu/layers/convolution.h"
#include "cpu/layers/lowering.h"

namespace ferry::cpu {
namespace {

constexpr int no_node = -1;

struct Candidate {
  bool taken = false;
  bool gains = false;        ///< Whether it alone repays converting a region's inputs and outputs.
  std::vector<int> sources;  ///< The nodes that it reads from.
};

/// Regions grow forward from convolutions. Light nodes ahead of one would gain nothing.
std::vector<Candidate> choose_nodes(const Graph& graph, Claim claim) {
  std::vector<int> producers(graph.values.size(), no_node);
  std::vector<Candidate> candidates(graph.nodes.size());
  Lowering lowering(graph);
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    Candidate& candidate = candidates[index];
    for (const ValueId input : node.inputs) {
      if (input != no_value && producers[input] != no_node) {
        candidate.sources.push_back(producers[input]);
      }
    }
    for (const ValueId output : node.outputs) {
      if (output != no_value) producers[output] = index;
    }
    const std::optional<Lowered> lowered = lowering.lower(node);
    if (!lowered) continue;

    const auto* convolution = dynamic_cast<const Convolution*>(lowered->layer.get());
    const auto taken = [&](int source) { return candidates[source].taken; };
    candidate.gains = claim == Claim::all || (convolution && !convolution->is_pointwise());
    candidate.taken =
        claim == Claim::all || node.op == "Conv" || std::ranges::any_of(candidate.sources, taken);
  }
  return candidates;
}

/// Gives back each Concat that ends a region and has an input from outside it: that input would be
/// converted twice, only to be copied.
void trim(const Graph& graph, std::vector<Candidate>& candidates) {
  std::vector<bool> feeds_region(candidates.size());
  const auto taken = [&](int source) { return candidates[source].taken; };
  for (int index = std::ssize(candidates) - 1; index >= 0; --index) {
    Candidate& candidate = candidates[index];
    const Node& node = graph.nodes[index];
    if (node.op == "Concat" && !feeds_region[index] &&
        std::ranges::count_if(candidate.sources, taken) < std::ssize(node.inputs)) {
      candidate.taken = false;
    }
    if (!candidate.taken) continue;
    for (const int source : candidate.sources) feeds_region[source] = true;
  }
}

/// Joins neighbours that lie behind the same number of exits to other providers. A path that left
/// a region and came back would have one exit more.
std::vector<std::vector<int>> connect(const std::vector<Candidate>& candidates) {
  std::vector<int> exits(candidates.size());
  std::vector<int> leaders(candidates.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&](int node) {
    while (leaders[node] != node) node = leaders[node] = leaders[leaders[node]];
    return node;
  };
  for (int index = 0; index < std::ssize(candidates); ++index) {
    const Candidate& candidate = candidates[index];
    for (const int source : candidate.sources) {
      const bool leaves = candidates[source].taken && !candidate.taken;
      exits[index] = std::max(exits[index], exits[source] + (leaves ? 1 : 0));
    }
    for (const int source : candidate.sources) {
      if (candidate.taken && candidates[source].taken && exits[source] == exits[index]) {
        leaders[leader_of(index)] = leader_of(source);
      }
    }
  }

  std::vector<std::vector<int>> regions(candidates.size());
  for (int index = 0; index < std::ssize(candidates); ++index) {
    if (candidates[index].taken) regions[leader_of(index)].push_back(index);
  }
  return regions;
}

/// A region is built by itself, without the ranks that were learned from the nodes before it.
bool lowers_alone(const Graph& graph, const std::vector<int>& region) {
  Lowering lowering(graph);
  return std::ranges::all_of(
      region, [&](int index) { return lowering.lower(graph.nodes[index]).has_value(); });
}

}  // namespace

std::vector<std::vector<int>> find_regions(const Graph& graph, Claim claim) {
  std::vector<Candidate> candidates = choose_nodes(graph, claim);
  if (claim == Claim::faster) trim(graph, candidates);
  std::vector<std::vector<int>> regions = connect(candidates);
  std::erase_if(regions, [&](const std::vector<int>& region) {
    const auto gains = [&](int index) { return candidates[index].gains; };
    return std::ranges::none_of(region, gains) || !lowers_alone(graph, region);
  });
  return regions;
}

}  // namespace ferry::cpu
