#include "cpu/plan/network.h"

#include "cpu/rewrite/rewrite.h"
#include "ferry/error.h"
#include "ir/builder.h"

namespace ferry::cpu {
namespace {

Network::Constant copy_constant(const Value& value, WeightStore& store) {
  const std::span integers = elements_of<std::int64_t>(&value);
  const std::span floats = elements_of<float>(&value);
  float* copy = store.allocate(std::ssize(floats));
  std::ranges::copy(floats, copy);
  return {value.constant()->shape(),
          floats.empty() ? nullptr : copy,
          {integers.begin(), integers.end()}};
}

}  // namespace

Network::Network(ir::Module region, const Machine& machine, WeightStore& store)
    : module(std::move(region)) {
  const FlushDenormals flush;
  rewrite(module);
  const ir::Graph& graph = module.graph();
  Lowering lowering(graph);
  for (const Node* node : graph.nodes()) {
    OrDeclined<Lowered> lowered = lowering.lower(*node);
    if (!lowered) throw Error(describe(*node) + " cannot be run: " + lowered.declined().reason);
    if (!lowered->computes()) continue;
    if (lowered->layer != nullptr) lowered->layer->prepare(machine, store);
    for (const Value* input : lowered->inputs) {
      if (input->constant() && !constants.contains(input))
        constants[input] = copy_constant(*input, store);
    }
    // So that weights are not held twice while a model loads. A later lowering may read sizes.
    for (Value* input : node->inputs()) {
      if (input && input->only_user() && input->type() != ElementType::int64) {
        ir::Builder::remove_initializer(*input);
      }
    }
    const std::string& name = node->name().empty() ? node->output()->name() : node->name();
    operations.push_back({name, node->op(), *std::move(lowered), node->output()});
  }
  const auto port = [&](const Value* value) {
    if (const std::optional<IntegersForm> form = lowering.integers_form(value))
      return Port{value, form->rank, form->length};
    return Port{value,
                is_8_bit(value->type()) ? lowering.int8_rank(value) : lowering.any_rank(value)};
  };
  std::ranges::transform(graph.inputs(), std::back_inserter(inputs), port);
  std::ranges::transform(graph.outputs(), std::back_inserter(outputs), port);
  for (Value* weight : graph.initializers()) ir::Builder::remove_initializer(*weight);
}

}  // namespace ferry::cpu
