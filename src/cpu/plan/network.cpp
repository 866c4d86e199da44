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

/// Packs a few layers side by side, and then lets their weights go, so that those are not held
/// twice.
class Packer {
 public:
  Packer(const Machine& machine, WeightStore& store, Threads& threads)
      : machine_(machine), store_(store), threads_(threads) {}

  void add(const Node& node, Layer* layer) {
    constexpr std::size_t most_bytes = 24 << 20;
    std::size_t bytes = 0;
    for (const Value* input : node.inputs())
      bytes += input && input->constant() ? input->constant()->byte_size() : 0;
    if (bytes_ + bytes > most_bytes || std::ssize(layers_) > 4 * (threads_.count() - 1)) finish();
    bytes_ += bytes;
    nodes_.push_back(&node);
    if (layer != nullptr) layers_.push_back(layer);
  }

  void finish() {
    threads_.parallel_for(layers_.size(), [&](std::size_t i) {
      const FlushDenormals flush;
      layers_[i]->prepare(machine_, store_);
    });
    for (const Node* node : nodes_) {
      for (Value* input : node->inputs()) {
        // A later lowering may read sizes.
        if (input && input->only_user() && input->type() != ElementType::int64)
          ir::Builder::remove_initializer(*input);
      }
    }
    nodes_.clear();
    layers_.clear();
    bytes_ = 0;
  }

 private:
  const Machine& machine_;
  WeightStore& store_;
  Threads& threads_;
  std::vector<const Node*> nodes_;
  std::vector<Layer*> layers_;
  std::size_t bytes_ = 0;
};

}  // namespace

Network::Network(ir::Module region, const Machine& machine, WeightStore& store, Threads& threads)
    : module(std::move(region)) {
  const FlushDenormals flush;
  rewrite(module);
  const ir::Graph& graph = module.graph();
  Lowering lowering(graph);
  Packer packer(machine, store, threads);
  for (const Node* node : graph.nodes()) {
    OrDeclined<Lowered> lowered = lowering.lower(*node);
    if (!lowered) throw Error(describe(*node) + " cannot be run: " + lowered.declined().reason);
    if (!lowered->computes()) continue;

    for (const Value* input : lowered->inputs) {
      if (input->constant() && !constants.contains(input))
        constants[input] = copy_constant(*input, store);
    }
    packer.add(*node, lowered->layer.get());
    const std::string& name = node->name().empty() ? node->output()->name() : node->name();
    operations.push_back({name, node->op(), *std::move(lowered), node->output()});
  }
  packer.finish();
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
