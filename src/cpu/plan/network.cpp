#include "cpu/plan/network.h"

#include "cpu/layers/lowering.h"
#include "ferry/error.h"

namespace ferry::cpu {

Network::Network(const Graph& graph, const Machine& machine, WeightStore& store)
    : value_count(graph.values.size()) {
  const FlushDenormals flush;
  std::vector<int> ranks(value_count);
  Lowering lowering(graph);
  for (const Node& node : graph.nodes) {
    std::optional<Lowered> lowered = lowering.lower(node);
    const std::string& name = node.name.empty() ? graph.values[node.outputs[0]].name : node.name;
    if (!lowered) throw Error("node \"" + name + "\" is a " + node.op + " that ferry cannot run");
    lowered->layer->prepare(machine, store);
    for (const ValueId input : lowered->inputs) ranks[input] = lowered->input_rank;
    ranks[node.outputs[0]] = lowered->output_rank;
    calls.push_back({name, node.op, std::move(lowered->layer), lowered->inputs, node.outputs[0]});
  }
  const auto port = [&](ValueId id) { return Port{id, graph.values[id].name, ranks[id]}; };
  for (const ValueId input : graph.inputs) inputs.push_back(port(input));
  for (const ValueId output : graph.outputs) outputs.push_back(port(output));
}

}  // namespace ferry::cpu
