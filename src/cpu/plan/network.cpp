#include "cpu/plan/network.h"

#include "cpu/rewrite/rewrite.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

Network::Constant copy_constant(const Value& value, WeightStore& store) {
  const std::span integers = value.elements<std::int64_t>(Value::Type::int64);
  const std::span floats = value.elements<float>(Value::Type::float32);
  float* copy = store.allocate(std::ssize(floats));
  std::ranges::copy(floats, copy);
  return {*value.shape, floats.empty() ? nullptr : copy, {integers.begin(), integers.end()}};
}

}  // namespace

Network::Network(const Graph& region, const Machine& machine, WeightStore& store) {
  const FlushDenormals flush;
  const Graph graph = rewritten(region);
  for (const Value& value : graph.values) holds_bytes.push_back(value.holds_bytes());

  Lowering lowering(graph);
  for (const Node& node : graph.nodes) {
    OrDeclined<Lowered> lowered = lowering.lower(node);
    const std::string& name = node.name.empty() ? graph.values[node.outputs[0]].name : node.name;
    if (!lowered) {
      throw Error(node.op + " \"" + name + "\" cannot be run: " + lowered.declined().reason);
    }
    if (!lowered->computes()) continue;
    if (lowered->layer != nullptr) lowered->layer->prepare(machine, store);
    for (const ValueId input : lowered->inputs) {
      if (graph.values[input].constant != nullptr && !constants.contains(input)) {
        constants[input] = copy_constant(graph.values[input], store);
      }
    }
    const std::string op = node.op.substr(node.op.rfind('.') + 1);
    operations.push_back({name, op, *std::move(lowered), node.outputs[0]});
  }

  const auto port = [&](ValueId id) {
    const Value& value = graph.values[id];
    if (const std::optional<IntegersForm> form = lowering.integers_form(id)) {
      return Port{id, value.name, value.type, form->rank, form->length};
    }
    return Port{id, value.name, value.type,
                value.holds_bytes() ? lowering.byte_rank(id) : lowering.any_rank(id)};
  };
  for (const ValueId input : graph.inputs) inputs.push_back(port(input));
  for (const ValueId output : graph.outputs) outputs.push_back(port(output));
}

}  // namespace ferry::cpu
