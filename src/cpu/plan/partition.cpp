#include "cpu/plan/partition.h"

#include <numeric>

#include "cpu/layers/int8/convolution.h"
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

/// Such a layer is always taken: its sums are exact here, on any CPU.
bool is_quantized(const std::optional<Lowered>& lowered) {
  return lowered && dynamic_cast<const QuantizedConvolution*>(lowered->layer.get()) != nullptr;
}

class Partitioner {
 public:
  Partitioner(const Graph& graph, Claim claim, Isa isa)
      : graph_(graph),
        uses_(graph.count_uses()),
        nodes_(graph.nodes.size()),
        readers_(graph.values.size()) {
    link_nodes();
    // These are no faster here. They are taken where ONNX Runtime's own sums could saturate.
    if (claim == Claim::all || !has_dot_product(isa)) find_row_products();
    grow(claim);
    if (claim == Claim::faster) trim();
  }

  /// Quantized products of more than two axes, each with its conversions.
  const std::vector<std::vector<int>>& row_products() const { return row_products_; }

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

 private:
  struct Candidate {
    std::vector<int> sources;     ///< The nodes that it reads from.
    std::vector<ValueId> inputs;  ///< Those that are not weights, if the engine can run it.
    /// For a DequantizeLinear, its only reader. The two count as one node, since neither this
    /// engine nor ONNX Runtime can compute in integers without both.
    int owner = no_node;
    bool lowers = false;
    bool reserved = false;  ///< For a product of rows.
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

  void find_row_products() {
    Lowering lowering(graph_, Layout::rows);
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      std::vector<int> region = owned_by(index);
      const auto lowers = [&](int member) {
        return lowering.lower(graph_.nodes[member]).has_value();
      };
      if (!multiplies_rows(graph_, graph_.nodes[index]) || region.size() != 2 ||
          !std::ranges::all_of(region, lowers) ||
          !is_quantized(lowering.lower(graph_.nodes[index]))) {
        continue;
      }
      region.push_back(index);
      const ValueId result = graph_.nodes[index].outputs[0];
      const int next =
          uses_[result] == 1 && !readers_[result].empty() ? readers_[result][0] : no_node;
      if (next != no_node && graph_.nodes[next].op == "QuantizeLinear" && lowers(next))
        region.push_back(next);
      for (const int member : region) nodes_[member].reserved = true;
      row_products_.push_back(std::move(region));
    }
  }

  /// Regions grow forward from convolutions. Light nodes ahead of one would gain nothing, and may
  /// be part of something that ONNX Runtime fuses, such as GELU.
  void grow(Claim claim) {
    Lowering lowering(graph_);
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      const Node& node = graph_.nodes[index];
      Candidate& candidate = nodes_[index];
      const std::optional<Lowered> lowered =
          candidate.reserved ? std::nullopt : lowering.lower(node);
      candidate.lowers = lowered && std::ranges::all_of(owned_by(index), [&](int owned) {
                           return nodes_[owned].lowers;
                         });
      if (candidate.owner != no_node) continue;

      for (const int source : candidate.sources) {
        candidate.exits = std::max(candidate.exits, nodes_[source].exits);
      }
      const bool follows = std::ranges::any_of(candidate.sources, [&](int source) {
        return nodes_[source].taken && nodes_[source].exits == candidate.exits;
      });

      candidate.taken =
          candidate.lowers && lowered->layer != nullptr &&
          (claim == Claim::all || node.op == "Conv" || is_quantized(lowered) || follows);
      if (!candidate.taken) {
        candidate.exits += follows ? 1 : 0;
        continue;
      }
      const auto* convolution = dynamic_cast<const Convolution*>(lowered->layer.get());
      for (const ValueId input : lowered->inputs) {
        const bool owned = producers_[input] != no_node && nodes_[producers_[input]].owner == index;
        candidate.inputs.push_back(owned ? graph_.nodes[producers_[input]].inputs[0] : input);
      }
      if (convolution != nullptr) candidate.gain = gain_of(*convolution);
      if (claim == Claim::all || is_quantized(lowered)) candidate.gain = 1;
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
  std::vector<int> uses_;
  std::vector<Candidate> nodes_;
  std::vector<std::vector<int>> row_products_;
  std::vector<int> producers_;
  std::vector<std::vector<int>> readers_;
};

/// A region is built by itself, without the ranks that were learned from the nodes before it.
bool lowers_alone(const Graph& graph, const std::vector<int>& region, Lowering& lowering) {
  lowering.forget_nodes();
  return std::ranges::all_of(
      region, [&](int index) { return lowering.lower(graph.nodes[index]).has_value(); });
}

}  // namespace

std::vector<std::vector<int>> find_regions(const Graph& graph, Claim claim, Isa isa) {
  const Partitioner partitioner(graph, claim, isa);
  std::vector<std::vector<int>> regions = partitioner.regions();
  Lowering lowering(graph);
  std::erase_if(regions,
                [&](const auto& region) { return !lowers_alone(graph, region, lowering); });
  regions.insert(regions.end(), partitioner.row_products().begin(),
                 partitioner.row_products().end());
  return regions;
}

}  // namespace ferry::cpu
