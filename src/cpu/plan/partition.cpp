#include "cpu/plan/partition.h"

#include <numeric>

#include "cpu/layers/lowering.h"
#include "cpu/rewrite/rewrite.h"
#include "ir/builder.h"

namespace ferry::cpu {
namespace {

constexpr int no_node = -1;

using Barred = std::map<std::uint32_t, Declined>;  // By node id.

/// ferry turns off ONNX Runtime's layer norm fusion, so there a decomposed one takes nine passes.
bool repays_its_own_copies(const Node& node) {
  return node.attribute("was_spelled_out") != nullptr;
}

bool has_own_layout(const Node* node) {
  if (node->is("GlobalAveragePool") || node->is("ReduceMean")) return false;  // Best as they lie.
  if (node->is("MatMul") && node->input(1) && node->input(1)->producer() &&
      !node->input(1)->produced_by("DequantizeLinear"))
    return false;
  const Operator* op = find_operator(*node);
  return op != nullptr && (op->need == Need::channels_first || op->need == Need::channels_last);
}

class Partitioner {
 public:
  /// Decomposes the graph's nodes in place. Indices refer to the nodes before decomposition.
  Partitioner(const ir::Graph& graph, Claim claim, const Barred& barred)
      : producers_(graph.module().value_id_limit(), no_node), readers_(producers_.size()) {
    const std::vector<Node*> nodes = graph.nodes();
    for (const Node* node : nodes) link(*node);
    for (std::size_t i = 0; i < nodes.size(); ++i) nodes_[i].parts = decompose(*nodes[i]);
    for (Candidate& each : nodes_) {
      if (barred.contains(each.node->id())) each.declined = barred.at(each.node->id());
    }
    grow(graph, claim);
    if (claim != Claim::all) trim(claim);
  }

  /// The connected sets of taken nodes that are worth taking. A region's inputs and outputs are
  /// copied, so its nodes' gains must sum to 1 to repay that. The gains are a heuristic, not a
  /// timing.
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
    const Node* node = nullptr;
    std::vector<Node*> parts;  ///< What it decomposes to.
    std::vector<int> sources;  ///< The nodes that it reads from.
    std::vector<int> owned;    ///< Those whose `owner` it is.
    std::vector<const Value*>
        inputs;  ///< The tensors that are not weights, if the engine can run it.
    /// For a DequantizeLinear, its only reader. The two count as one node, since neither this
    /// engine nor ONNX Runtime can compute in integers without both.
    int owner = no_node;
    std::optional<Declined> declined;
    bool computes = false;  ///< Or else it only describes a weight.
    bool taken = false;
    bool is_trimmed = false;
    double gain = 0;
    /// The most times that any path to it passes from a taken node to another provider's. Only
    /// nodes with equal counts may share a region, which keeps regions convex.
    int exits = 0;
  };

  bool together(int a, int b) const {
    return a != no_node && b != no_node && nodes_[a].taken && nodes_[b].taken &&
           nodes_[a].exits == nodes_[b].exits;
  }

  /// A value between the parts of a decomposed node has no producer.
  int producer_of(const Value& value) const {
    return value.id() < producers_.size() ? producers_[value.id()] : no_node;
  }

  void link(const Node& node) {
    const int index = static_cast<int>(nodes_.size());
    Candidate& candidate = nodes_.emplace_back(Candidate{&node});
    for (const Value* input : node.inputs()) {
      if (!input) continue;
      if (input->only_user() && is_plain_dequantize(input->producer())) {
        const int source = candidate.owned.emplace_back(producer_of(*input));
        nodes_[source].owner = index;
        input = input->producer()->input(0);
        std::erase(readers_[input->id()], source);
      }
      readers_[input->id()].push_back(index);
      if (producer_of(*input) != no_node) candidate.sources.push_back(producer_of(*input));
    }
    for (const Value* output : node.outputs()) {
      if (output) producers_[output->id()] = index;
    }
  }

  static bool is_plain_dequantize(const Node* node) {
    const auto is_constant = [](const Value* input) { return !input || input->constant(); };
    return node && node->is("DequantizeLinear") && node->input(0) &&
           std::all_of(node->inputs().begin() + 1, node->inputs().end(), is_constant);
  }

  void lower(int index, Lowering& lowering) {
    Candidate& candidate = nodes_[index];
    for (const int owned : candidate.owned) {
      if (nodes_[owned].declined) candidate.declined = {"a DequantizeLinear before it is declined"};
    }
    if (!candidate.declined) candidate.declined = why_not_decomposed(*candidate.parts.front());
    if (!candidate.declined) candidate.declined = why_not_fused(*candidate.parts.front());
    for (const Node* part : candidate.parts) {
      const OrDeclined<Lowered> lowered = lowering.lower(*part);
      if (!lowered) {
        if (!candidate.declined) candidate.declined = lowered.declined();
        return;
      }
      candidate.computes = lowered->computes();
      const double gain = lowered->layer != nullptr ? lowered->layer->gain() : 0;
      candidate.gain += repays_its_own_copies(*part) ? 1 : gain;
      for (const Value* input : lowered->inputs) {
        const int source = producer_of(*input);
        if (source != no_node && nodes_[source].owner == index) input = input->producer()->input(0);
        const bool is_between_parts = std::ranges::count(candidate.parts, input->producer()) > 0;
        if (!is_between_parts && !input->constant() && input->type() != ElementType::int64 &&
            std::ranges::count(candidate.inputs, input) == 0) {
          candidate.inputs.push_back(input);
        }
      }
    }
  }

  /// Regions grow forward from convolutions and GEMMs. Light nodes before one would gain nothing,
  /// and may be part of a pattern that ONNX Runtime fuses.
  void grow(const ir::Graph& graph, Claim claim) {
    Lowering lowering(graph);
    for (int index = 0; index < std::ssize(nodes_); ++index) {
      Candidate& candidate = nodes_[index];
      lower(index, lowering);
      if (candidate.owner != no_node) continue;

      for (const int source : candidate.sources) {
        candidate.exits = std::max(candidate.exits, nodes_[source].exits);
      }
      const bool follows = std::ranges::any_of(candidate.sources, [&](int source) {
        return nodes_[source].taken && nodes_[source].exits == candidate.exits;
      });
      const bool leads =
          claim == Claim::all || candidate.node->is("Conv") || candidate.gain > 0 ||
          (claim == Claim::layers && std::ranges::any_of(candidate.parts, has_own_layout));
      candidate.taken = !candidate.declined && candidate.computes && (leads || follows);
      if (!candidate.taken && follows) ++candidate.exits;
      if (claim != Claim::faster) candidate.gain = 1;
    }
  }

  /// Gives back each light node at the end of a region that only adds layout conversions.
  void trim(Claim claim) {
    for (int index = std::ssize(nodes_) - 1; index >= 0; --index) {
      const Node& node = *nodes_[index].node;
      const auto inside = [&](int other) { return together(index, other); };
      const auto is_read_inside = [&](const Value* output) {
        return output && std::ranges::any_of(readers_[output->id()], inside);
      };
      const Operator* op = find_operator(node);
      const AtRegionEnd at_end = op ? op->at_region_end : AtRegionEnd::by_copies;
      // A dense operator is slower than ONNX Runtime's, or missing.
      const bool needs_layer =
          claim == Claim::layers && std::ranges::any_of(nodes_[index].parts, has_own_layout);
      if (!nodes_[index].taken || needs_layer || repays_its_own_copies(node) ||
          at_end == AtRegionEnd::keep || std::ranges::any_of(node.outputs(), is_read_inside)) {
        continue;
      }
      int conversions_saved = -1;  // Its own result.
      for (const Value* input : nodes_[index].inputs) {
        const std::vector<int>& readers = readers_[input->id()];
        if (inside(producer_of(*input))) {
          conversions_saved += std::ranges::all_of(readers, inside) ? 1 : 0;
        } else {
          conversions_saved -= std::ranges::count_if(readers, inside) == 1 ? 1 : 0;
        }
      }

      nodes_[index].is_trimmed = conversions_saved < 0 || at_end == AtRegionEnd::give_back;
      nodes_[index].taken = !nodes_[index].is_trimmed;
    }
  }

  std::vector<Candidate> nodes_;
  std::vector<int> producers_;
  std::vector<std::vector<int>> readers_;
};

/// A region is compiled alone, without the ranks that were learned from the nodes before it.
/// Returns the node that cannot be, by its id there, and why.
std::optional<Barred::value_type> obstacle_alone(ir::Module region) {
  rewrite(region);
  Lowering lowering(region.graph());
  for (const Node* node : region.graph().nodes()) {
    const OrDeclined<Lowered> lowered = lowering.lower(*node);
    if (!lowered)
      return {
          {node->id(),
           {"a " + node->op() + " of its region is declined there: " + lowered.declined().reason}}};
  }
  return std::nullopt;
}

/// It adds to `barred` each node that keeps a region from being compiled.
Partition partition_without(Barred& barred, const ir::Module& module, Claim claim) {
  // A pattern is taken or left whole, and so is a node that decomposes to several.
  ir::Module fused = module.clone();
  Members members = fuse_patterns(fused);
  const std::vector<Node*> units = fused.graph().nodes();
  for (const Node* unit : units) members.try_emplace(unit->id(), 1, unit->id());
  const Partitioner partitioner(fused.graph(), claim, barred);

  const std::vector<Node*> nodes = module.graph().nodes();
  Partition partition{.reasons = std::vector<std::string>(nodes.size())};
  for (int index = 0; index < std::ssize(units); ++index) {
    for (const int id : members[units[index]->id()])
      partition.reasons[id] = partitioner.reason_for(index);
  }
  for (const std::vector<int>& found : partitioner.regions()) {
    std::vector<int> region;
    for (const int index : found)
      std::ranges::copy(members[units[index]->id()], std::back_inserter(region));
    std::ranges::sort(region);
    std::vector<const Node*> own;
    std::ranges::transform(region, std::back_inserter(own), [&](int id) { return nodes[id]; });
    const auto obstacle = obstacle_alone(extract(module, own).module);
    for (const int id : region) partition.reasons[id] = obstacle ? obstacle->second.reason : "";
    if (obstacle && obstacle->first < region.size())
      barred.emplace(region[obstacle->first], obstacle->second);
    if (!obstacle) partition.regions.push_back(std::move(region));
  }
  return partition;
}

}  // namespace

Extract extract(const ir::Module& whole, const std::vector<const Node*>& nodes,
                const ExtractOptions& options) {
  using ir::Builder;
  Extract result;
  ir::Graph& graph = result.module.graph();
  result.module.info.opsets = whole.info.opsets;
  std::map<const Value*, Value*> twins{{nullptr, nullptr}};
  std::vector<const Value*> originals;
  const auto twin_of = [&](const Value* value) {
    const auto [entry, is_new] = twins.try_emplace(value);
    if (is_new) {
      entry->second = &Builder::add_value(graph, originals.emplace_back(value)->name());
      const bool is_empty = value->constant() && value->constant()->size() == 0;
      if (is_empty && !options.keeps_empty_weights) return entry->second;
      if (value->initializer()) Builder::set_initializer(*entry->second, *value->initializer());
      Builder::set_facts(*entry->second, value->facts());
    }
    return entry->second;
  };
  for (const Node* node : nodes) {
    Node& twin = Builder::add_node(graph, {node->op(), node->domain(), node->name()});
    for (const Value* input :
         options.reads ? options.reads(*node)
                       : std::vector<const Value*>(node->inputs().begin(), node->inputs().end()))
      Builder::set_input(twin, twin.inputs().size(), twin_of(input));
    for (const Value* output : node->outputs()) Builder::add_output(twin, twin_of(output));
    // Nested graphs belong to the whole.
    for (const ir::Attribute& attribute : node->attributes()) {
      if (node->subgraphs().empty()) Builder::add_attribute(twin, attribute);
    }
    Builder::link(twin, graph, nullptr);
  }
  for (const Value* value : originals) {
    Value& twin = *twins[value];
    if (!twin.producer() && !value->initializer()) {
      Builder::add_input(twin);
      result.inputs.push_back(value);
    } else if (twin.producer() &&
               (value->is_output() || value->uses().size() > twin.uses().size())) {
      Builder::add_output(twin);
      result.outputs.push_back(value);
    }
  }
  return result;
}

Partition find_regions(const ir::Module& module, Claim claim) {
  // One node must not cost a whole region.
  constexpr int most_tries = 8;
  Barred barred;
  for (int tries = 1;; ++tries) {
    const std::size_t known = barred.size();
    Partition partition = partition_without(barred, module, claim);
    if (barred.size() == known || tries == most_tries) return partition;
  }
}

}  // namespace ferry::cpu
