#include "cpu/plan/partition.h"

#include <numeric>

#include "cpu/layers/lowering.h"
#include "cpu/rewrite/rewrite.h"

namespace ferry::cpu {
namespace {

constexpr int no_node = -1;

/// ferry keeps ONNX Runtime from fusing a layer norm, so there it would be nine passes.
bool repays_its_own_copies(const Node& node) { return node.attributes.contains("was_spelled_out"); }

class Partitioner {
 public:
  /// `parts` has what each node expands to.
  Partitioner(const Graph& graph, const std::vector<std::vector<Node>>& parts, Claim claim)
      : graph_(graph),
        uses_(graph.count_uses()),
        nodes_(graph.nodes.size()),
        readers_(graph.values.size()) {
    link_nodes();
    grow(parts, claim);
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
      const int owner = nodes_[node].owner != no_node ? nodes_[node].owner : node;
      if (nodes_[owner].taken) regions[leader_of(owner)].push_back(node);
    }
    std::erase_if(regions, [&](const std::vector<int>& region) {
      double gain = 0;
      for (const int node : region) gain += nodes_[node].gain;
      return gain < 1;
    });
    return regions;
  }

  /// For a node that is in none of regions().
  std::string reason_for(int index) const {
    const Candidate& node = nodes_[index];
    if (node.declined) return node.declined->reason;
    if (node.owner != no_node) return "the node that reads it is declined";
    if (node.taken) return "its region has too little work to repay copying tensors in and out";
    if (node.is_trimmed) return "it would end a region, and add to what is copied in and out";
    return "it is light, and follows no convolution or GEMM that ferry takes";
  }

 private:
  struct Candidate {
    std::vector<int> sources;     ///< The nodes that it reads from.
    std::vector<ValueId> inputs;  ///< The tensors that are not weights, if the engine can run it.
    /// For a DequantizeLinear, its only reader. The two count as one node, since neither this
    /// engine nor ONNX Runtime can compute in integers without both.
    int owner = no_node;
    std::optional<Declined> declined;
    bool computes = false;  ///< Or else it only describes a weight.
    bool taken = false;
    bool is_trimmed = false;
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
      for (ValueId input : graph_.nodes[node].inputs) {
        if (input == no_value) continue;
        if (const int source = producers_[input];
            source != no_node && uses_[input] == 1 && is_plain_dequantize(source)) {
          nodes_[source].owner = node;
          input = graph_.nodes[source].inputs[0];
          std::erase(readers_[input], source);
        }
        readers_[input].push_back(node);
        if (producers_[input] != no_node) nodes_[node].sources.push_back(producers_[input]);
      }
      for (const ValueId output : graph_.nodes[node].outputs) {
        if (output != no_value) producers_[output] = node;
      }
    }
  }

  bool is_plain_dequantize(int index) const {
    const Node& node = graph_.nodes[index];
    const auto is_constant = [&](ValueId input) {
      return input == no_value || graph_.values[input].constant != nullptr;
    };
    return node.op == "DequantizeLinear" && node.input(0) != no_value &&
           std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant);
  }

  /// The DequantizeLinear nodes that count as part of a node.
  std::vector<int> owned_by(int index) const {
    std::vector<int> owned;
    for (const ValueId input : graph_.nodes[index].inputs) {
      const int source = input != no_value ? producers_[input] : no_node;
      if (source != no_node && nodes_[source].owner == index) owned.push_back(source);
    }
    return owned;
  }

  void lower(int index, const std::vector<Node>& parts, Lowering& lowering) {
    Candidate& candidate = nodes_[index];
    const std::vector<ValueId>& own_inputs = graph_.nodes[index].inputs;
    for (const int owned : owned_by(index)) {
      if (nodes_[owned].declined) candidate.declined = {"a DequantizeLinear before it is declined"};
    }
    for (const Node& part : parts) {
      const OrDeclined<Lowered> lowered = lowering.lower(part);
      if (!lowered) {
        if (!candidate.declined) candidate.declined = lowered.declined();
        return;
      }
      candidate.computes = lowered->computes();
      const double gain = lowered->layer != nullptr ? lowered->layer->gain() : 0;
      candidate.gain += repays_its_own_copies(part) ? 1 : gain;
      for (ValueId input : lowered->inputs) {
        const int source = producers_[input];
        if (source != no_node && nodes_[source].owner == index)
          input = graph_.nodes[source].inputs[0];
        const Value& value = graph_.values[input];
        const bool between_parts =
            source == no_node && parts.size() > 1 && std::ranges::count(own_inputs, input) == 0;
        if (!between_parts && value.constant == nullptr && value.type != Value::Type::int64 &&
            std::ranges::count(candidate.inputs, input) == 0) {
          candidate.inputs.push_back(input);
        }
      }
    }
  }

  /// Regions grow forward from convolutions and products. Light nodes ahead of one would gain
  /// nothing, and may be part of something that ONNX Runtime fuses.
  void grow(const std::vector<std::vector<Node>>& parts, Claim claim) {
    Lowering lowering(graph_);
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      Candidate& candidate = nodes_[index];
      lower(index, parts[index], lowering);
      if (candidate.owner != no_node) continue;

      for (const int source : candidate.sources) {
        candidate.exits = std::max(candidate.exits, nodes_[source].exits);
      }
      const bool follows = std::ranges::any_of(candidate.sources, [&](int source) {
        return nodes_[source].taken && nodes_[source].exits == candidate.exits;
      });
      const bool leads =
          claim == Claim::all || graph_.nodes[index].op == "Conv" || candidate.gain > 0;
      candidate.taken = !candidate.declined && candidate.computes && (leads || follows);
      if (!candidate.taken && follows) ++candidate.exits;
      if (claim == Claim::all) candidate.gain = 1;
    }
  }

  /// Gives back each light node at the end of a region that only adds to what must be converted.
  void trim() {
    for (int index = std::ssize(nodes_) - 1; index >= 0; --index) {
      const Node& node = graph_.nodes[index];
      const auto inside = [&](int other) { return together(index, other); };
      const auto is_read_inside = [&](ValueId output) {
        return output != no_value && std::ranges::any_of(readers_[output], inside);
      };
      const auto is_one_of = [&](std::initializer_list<std::string_view> ops) {
        return std::ranges::count(ops, node.op) > 0;
      };
      if (!nodes_[index].taken || repays_its_own_copies(node) ||
          is_one_of({"Conv", "ConvTranspose", "Gemm", "MatMul", "ferry.Attention", "Shape"}) ||
          std::ranges::any_of(node.outputs, is_read_inside)) {
        continue;
      }
      int conversions_saved = -1;  // Its own result.
      for (const ValueId input : nodes_[index].inputs) {
        const std::vector<int>& readers = readers_[input];
        if (inside(producers_[input])) {
          conversions_saved += std::ranges::all_of(readers, inside) ? 1 : 0;
        } else {
          conversions_saved -= std::ranges::count_if(readers, inside) == 1 ? 1 : 0;
        }
      }
      // ONNX Runtime reshapes for nothing.
      nodes_[index].is_trimmed =
          conversions_saved < 0 || is_one_of({"Reshape", "Flatten", "Squeeze", "Unsqueeze"});
      nodes_[index].taken = !nodes_[index].is_trimmed;
    }
  }

  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<Candidate> nodes_;
  std::vector<int> producers_;
  std::vector<std::vector<int>> readers_;
};

/// Some of a graph's nodes, as a graph of their own.
Graph extract(const Graph& graph, const std::vector<int>& uses, const std::vector<int>& nodes) {
  Graph region;
  std::map<ValueId, ValueId> ids{{no_value, no_value}};
  const auto renumber = [&](ValueId& id) {
    const auto [entry, added] = ids.emplace(id, region.values.size());
    if (added) region.values.push_back(graph.values[id]);
    id = entry->second;
  };
  for (const int index : nodes) {
    Node& node = region.nodes.emplace_back(graph.nodes[index]);
    std::ranges::for_each(node.inputs, renumber);
    std::ranges::for_each(node.outputs, renumber);
  }
  const std::vector<int> inner_uses = region.count_uses();
  for (const auto& [old_id, id] : ids) {
    if (id != no_value && uses[old_id] > inner_uses[id]) region.outputs.push_back(id);
  }
  return region;
}

/// A region is built by itself, without the ranks that were learned from the nodes before it.
bool lowers_alone(Graph region) {
  const Graph graph = rewritten(std::move(region));
  Lowering lowering(graph);
  return std::ranges::all_of(
      graph.nodes, [&](const Node& node) { return static_cast<bool>(lowering.lower(node)); });
}

}  // namespace

Partition find_regions(const Graph& graph, Claim claim) {
  // A pattern is taken or left whole, and so is a node that expands to several.
  Graph contracted = graph;
  const std::vector<std::vector<int>> members = contract(contracted);
  std::vector<std::vector<Node>> parts;
  parts.reserve(members.size());
  for (const Node& node : contracted.nodes) parts.push_back(expand(node, contracted.values));

  const Partitioner partitioner(contracted, parts, claim);
  Partition partition{.reasons = std::vector<std::string>(graph.nodes.size())};
  for (int index = 0; index < std::ssize(members); ++index) {
    for (const int node : members[index]) partition.reasons[node] = partitioner.reason_for(index);
  }
  const std::vector<int> uses = graph.count_uses();
  for (const std::vector<int>& found : partitioner.regions()) {
    std::vector<int> region;
    for (const int index : found) std::ranges::copy(members[index], std::back_inserter(region));
    std::ranges::sort(region);
    const bool is_taken = lowers_alone(extract(graph, uses, region));
    for (const int node : region) {
      partition.reasons[node] = is_taken ? "" : "the rank of an input of its region is not known";
    }
    if (is_taken) partition.regions.push_back(std::move(region));
  }
  return partition;
}

}  // namespace ferry::cpu
