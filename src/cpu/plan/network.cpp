#include "cpu/plan/network.h"

#include "ferry/error.h"

namespace ferry::cpu {

Network::Network(const Graph& graph, const Machine& machine, WeightStore& store) {
  const FlushDenormals flush;
  for (const Value& value : graph.values) values.push_back({.bytes = value.holds_bytes()});
  if (std::ranges::any_of(graph.nodes,
                          [&](const Node& node) { return multiplies_rows(graph, node); })) {
    layout = Layout::rows;
  }

  std::vector<int> ranks(values.size());
  Lowering lowering(graph, layout);
  for (const Node& node : graph.nodes) {
    std::optional<Lowered> lowered = lowering.lower(node);
    const std::string& name = node.name.empty() ? graph.values[node.outputs[0]].name : node.name;
    if (!lowered) throw Error("node \"" + name + "\" is a " + node.op + " that ferry cannot run");
    if (lowered->layer == nullptr) continue;
    lowered->layer->prepare(machine, store);
    for (const ValueId input : lowered->inputs) ranks[input] = lowered->input_rank;
    ranks[node.outputs[0]] = lowered->output_rank;
    calls.push_back({name, node.op, std::move(lowered->layer), lowered->inputs, node.outputs[0]});
  }
  // A quantized convolution reads past the DequantizeLinear before it.
  remove_unused(calls, values.size(), graph.outputs);

  const auto port = [&](ValueId id) {
    return Port{id, graph.values[id].name, ranks[id], graph.values[id].type == Value::Type::int8};
  };
  for (const ValueId input : graph.inputs) inputs.push_back(port(input));
  for (const ValueId output : graph.outputs) outputs.push_back(port(output));
}

}  // namespace ferry::cpu
