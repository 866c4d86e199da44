#include "cpu/plan/partition.h"

#include <numeric>

#include "cpu/layers/convolution.h"
#include "cpu/layers/lowering.h"

namespace ferry::cpu {
namespace {

constexpr int no_node = -1;

/// What a layer gains over ONNX Runtime, as a share of the cost of converting a region's edges.
double gain_of(const Convolution& convolution) {
  // A plain matrix product runs no faster here, and a few channels leave most of a vector idle.
  constexpr Index fewest_outputs = 8;
  if (!convolution.windows_overlap() || convolution.outputs() < fewest_outputs) return 0;
  // A depthwise layer does little work, and ONNX Runtime does it well on channels in fours.
  return convolution.is_depthwise() && convolution.outputs() % 4 == 0 ? 0.5 : 1;
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, Claim claim)
      : graph_(graph), nodes_(graph.nodes.size()), readers_(graph.values.size()) {
    link_nodes();
    grow(claim);
    if (claim == Claim::faster) trim();
  }

  /// The connected sets of taken nodes that are worth taking.
  std::vector<std::vector<int>> regions() const {
    std::vector<int> leaders(nodes_.size());
    std::iota(leaders.begin(), leaders.end(), 0);
    const auto leader_of = [&](int node) {
      while (leaders[node] != node) node = leaders[node] = leaders[leaders[node]];
      return node;
    };
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      for (const int source : nodes_[node].sources) {
        if (together(node, source)) leaders[leader_of(node)] = leader_of(source);
      }
    }
    std::vector<std::vector<int>> regions(nodes_.size());
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      if (nodes_[node].taken) regions[leader_of(node)].push_back(node);
    }
    std::erase_if(regions, [&](const std::vector<int>& region) {
      double gain = 0;
      for (const int node : region) gain += nodes_[node].gain;
      return gain < 1;
    });
    return regions;
  }

 private:
  struct Candidate {
    std::vector<int> sources;     ///< The nodes that it reads from.
    std::vector<ValueId> inputs;  ///< Those that are not weights, if the engine can run it.
    bool taken = false;
    double gain = 0;
    /// The most times that a path to it goes from a taken node to another provider's. Only nodes
    /// that agree on this may share a region: a path that left and came back would count one more.
    int exits = 0;
  };

  bool together(int a, int b) const {
    return a != no_node && b != no_node && nodes_[a].taken && nodes_[b].taken &&
           nodes_[a].exits == nodes_[b].exits;
  }

  void link_nodes() {
    producers_.assign(graph_.values.size(), no_node);
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      for (const ValueId input : graph_.nodes[node].inputs) {
        if (input == no_value) continue;
        readers_[input].push_back(node);
        if (producers_[input] != no_node) nodes_[node].sources.push_back(producers_[input]);
      }
      for (const ValueId output : graph_.nodes[node].outputs) {
        if (output != no_value) producers_[output] = node;
      }
    }
  }

  /// Regions grow forward from convolutions. Light nodes ahead of one would gain nothing, and may
  /// be part of something that ONNX Runtime fuses, such as GELU.
  void grow(Claim claim) {
    Lowering lowering(graph_);
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      const Node& node = graph_.nodes[index];
      Candidate& candidate = nodes_[index];
      for (const int source : candidate.sources) {
        candidate.exits = std::max(candidate.exits, nodes_[source].exits);
      }
      const bool follows = std::ranges::any_of(candidate.sources, [&](int source) {
        return nodes_[source].taken && nodes_[source].exits == candidate.exits;
      });

      const std::optional<Lowered> lowered = lowering.lower(node);
      candidate.taken = lowered && (claim == Claim::all || node.op == "Conv" || follows);
      if (!candidate.taken) {
        candidate.exits += follows ? 1 : 0;
        continue;
      }
      const auto* convolution = dynamic_cast<const Convolution*>(lowered->layer.get());
      candidate.inputs = lowered->inputs;
      if (convolution != nullptr) candidate.gain = gain_of(*convolution);
      if (claim == Claim::all) candidate.gain = 1;
    }
  }

  /// Gives back each light node at the end of a region that only adds to what must be converted.
  void trim() {
    for (int node = std::ssize(nodes_) - 1; node >= 0; --node) {
      const auto inside = [&](int other) { return together(node, other); };
      const std::string& op = graph_.nodes[node].op;
      if (!nodes_[node].taken || op == "Conv" || op == "Gemm" || op == "MatMul" ||
          std::ranges::any_of(readers_[graph_.nodes[node].outputs[0]], inside)) {
        continue;
      }
      int conversions_saved = -1;  // Its own result.
      for (const ValueId input : nodes_[node].inputs) {
        const std::vector<int>& readers = readers_[input];
        if (inside(producers_[input])) {
          conversions_saved += std::ranges::all_of(readers, inside) ? 1 : 0;
        } else {
          conversions_saved -= std::ranges::count_if(readers, inside) == 1 ? 1 : 0;
        }
      }
      nodes_[node].taken = conversions_saved >= 0;
    }
  }

  const Graph& graph_;
  std::vector<Candidate> nodes_;
  std::vector<int> producers_;
  std::vector<std::vector<int>> readers_;
};

/// A region is built by itself, without the ranks that were learned from the nodes before it.
bool lowers_alone(const Graph& graph, const std::vector<int>& region) {
  Lowering lowering(graph);
  return std::ranges::all_of(
      region, [&](int index) { return lowering.lower(graph.nodes[index]).has_value(); });
}

}  // namespace

std::vector<std::vector<int>> find_regions(const Graph& graph, Claim claim) {
  std::vector<std::vector<int>> regions = Partitioner(graph, claim).regions();
  std::erase_if(regions, [&](const auto& region) { return !lowers_alone(graph, region); });
  return regions;
}

}  // namespace ferry::cpu
