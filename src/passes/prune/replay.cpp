#include "passes/prune/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "analysis/run.h"
#include "analysis/shapes.h"
#include "data/interface.h"
#include "ir/builder.h"
#include "ir/rewriter.h"

namespace ferry::passes::pruning {
namespace {

using ir::Builder;

constexpr std::size_t most_held_bytes = 512 << 20;

/// What is made before the node, and read by it or after it. Empty unless all are plain tensors.
std::optional<std::vector<const Value*>> live_at(const Node& first) {
  std::map<std::uint32_t, const Value*> live;
  for (const Node* node = &first; node; node = node->next()) {
    for (const Value* value : verification::values_read_by(*node)) {
      if (!value->producer() || value->constant() || !value->is_available_at(first)) continue;
      if (!value->type()) return std::nullopt;
      live[value->id()] = value;
    }
  }
  std::vector<const Value*> values;
  values.reserve(live.size());
  for (const auto& [id, value] : live) values.push_back(value);
  return values;
}

/// Gives the values that are not held, and those that are, by input_name.
class Step {
 public:
  Step(const Module& module, const std::vector<const Value*>& held,
       const std::vector<const Value*>& needed, int threads) {
    std::set<std::uint32_t> known;
    for (const Value* value : held) known.insert(value->id());
    std::ranges::copy_if(needed, std::back_inserter(made_),
                         [&](const Value* value) { return known.insert(value->id()).second; });
    if (made_.empty()) return;
    const Module part = excerpt(module, held, made_);
    for (const Value* input : part.graph().required_inputs()) inputs_.push_back(input->name());
    session_.emplace(part, std::vector<const Value*>(), threads);
  }

  Tensors run(const verification::Sample& sample, Tensors held) const {
    if (!session_) return held;
    std::optional<Tensors> given;
    Tensors inputs;
    for (const std::string& name : inputs_) {
      if (!held.contains(name) && !given) given = sample.inputs();
      inputs[name] = held.contains(name) ? held.at(name) : given->at(name);
    }
    const std::vector<Tensor> outputs = session_->run(inputs);
    for (std::size_t i = 0; i < made_.size(); ++i) held[input_name(*made_[i])] = outputs[i];
    return held;
  }

 private:
  std::vector<const Value*> made_;
  std::vector<std::string> inputs_;
  std::optional<analysis::Session> session_;
};

}  // namespace

std::string input_name(const Value& value) { return fmt::format("ferry.value.{}", value.id()); }

Module excerpt(const Module& module, const std::vector<const Value*>& inputs,
               const std::vector<const Value*>& outputs) {
  Module part = module.clone();
  ir::Graph& graph = part.graph();
  ir::Rewriter rewriter(part);
  std::vector<Value*> ends;
  ends.reserve(outputs.size());
  for (const Value* output : outputs) ends.push_back(&Builder::twin(part, *output));
  rewriter.set_outputs(graph, ends);
  for (const Value* each : inputs) {
    const Value& old = Builder::twin(part, *each);
    Value& input = Builder::add_value(graph, input_name(old));
    ir::Declaration declared{static_cast<int>(*old.type())};
    if (old.shape()) {
      declared.shape.emplace();
      for (const ir::Dim& dim : *old.shape()) declared.shape->push_back({dim.number()});
    }
    Builder::add_input(input);
    rewriter.set_declaration(input, std::move(declared));
    while (!old.uses().empty()) {
      const ir::Use use = old.uses().back();
      rewriter.set_input(*use.node, use.index, &input);
    }
  }
  std::vector<Value*> unused = graph.inputs();
  std::erase_if(unused, [](const Value* input) { return input->is_used(); });
  rewriter.remove_inputs(graph, unused);
  analysis::declare_shapes(part);
  return part;
}

Replay::Replay(std::span<const verification::Sample> samples, int threads)
    : samples_(samples), threads_(threads), held_(samples.size()) {}

void Replay::run(const Module& module, const std::vector<const Value*>& wanted, const Visit& visit,
                 const Node* resume_at) {
  std::optional<std::vector<const Value*>> live;
  if (resume_at) live = live_at(*resume_at);
  std::vector<const Value*> needed = live.value_or(std::vector<const Value*>());
  needed.insert(needed.end(), wanted.begin(), wanted.end());
  const Step step(module, held_values_, needed, threads_);

  for (std::size_t s = 0; s < samples_.size() && (live || !wanted.empty()); ++s) {
    const Tensors values = step.run(samples_[s], held_[s]);
    std::vector<Tensor> shown;
    shown.reserve(wanted.size());
    for (const Value* value : wanted) shown.push_back(values.at(input_name(*value)));
    if (!wanted.empty()) visit(s, shown);
    if (!live) continue;
    Tensors kept;
    std::size_t bytes = 0;
    for (const Value* value : *live) {
      const std::string name = input_name(*value);
      kept[name] = values.at(name);
      bytes += kept[name].byte_size();
    }
    if (s == 0 && bytes * samples_.size() > most_held_bytes) {
      live.reset();
    } else {
      held_[s] = std::move(kept);
    }
  }
  if (live) held_values_ = std::move(*live);
}

}  // namespace ferry::passes::pruning
