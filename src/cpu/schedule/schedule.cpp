#include "cpu/schedule/schedule.h"

#include <chrono>
#include <cstring>
#include <map>
#include <ranges>

#include "cpu/schedule/prepare.h"
#include "ir/builder.h"

namespace ferry::cpu {
namespace {

using ir::Node;
using ir::Value;

/// A node's inputs, and then the values of its own graph that its branches read.
std::vector<const Value*> reads_of(const Node& node) {
  std::vector<const Value*> reads(node.inputs().begin(), node.inputs().end());
  for (const ir::Graph* branch : node.subgraphs()) {
    for (const Node* inner : branch->all_nodes()) {
      std::ranges::copy_if(inner->inputs(), std::back_inserter(reads),
                           [&](const Value* x) { return x && &x->graph() == &node.graph(); });
    }
  }
  return reads;
}

/// Each after those that make its inputs, and otherwise as given.
template <typename Step>
std::vector<Step> in_order(std::vector<Step> steps) {
  std::map<const Value*, std::size_t> makers;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const Value* output : steps[i].outputs) makers[output] = i;
  }
  makers.erase(nullptr);
  std::vector<Step> ordered;
  std::vector<bool> is_seen(steps.size());
  std::vector<std::size_t> waiting;
  for (std::size_t next = 0; next < steps.size() || !waiting.empty();) {
    if (waiting.empty() && is_seen[next++]) continue;
    if (waiting.empty()) waiting.push_back(next - 1);
    Step& step = steps[waiting.back()];
    is_seen[waiting.back()] = true;
    const auto unmade = std::ranges::find_if(
        step.inputs, [&](const Value* x) { return makers.contains(x) && !is_seen[makers[x]]; });
    if (unmade != step.inputs.end()) {
      waiting.push_back(makers[*unmade]);
    } else {
      ordered.push_back(std::move(step));
      waiting.pop_back();
    }
  }
  return ordered;
}

Tensor copy_of(const Tensor& tensor, const dense::Context& context) {
  Tensor copy(tensor.type(), tensor.shape());
  context.for_ranges(static_cast<Index>(tensor.byte_size()), 1, [&](Range bytes) {
    std::memcpy(dense::data<std::byte>(copy) + bytes.begin,
                dense::data<std::byte>(tensor) + bytes.begin, bytes.size());
  });
  return copy;
}

/// An operator that picks elements reads no more than it writes, and a view moves none.
double bytes_moved(const dense::Call& call, const std::vector<Tensor>& outputs) {
  if (call.has(0) && call[0].data() == outputs[0].data()) return 0;
  const bool picks =
      call.node.op().starts_with("Gather") || call.node.is("Slice") || call.node.is("Shape");
  double bytes = 0;
  for (const Tensor& output : outputs) bytes += output.byte_size();
  if (picks) return 2 * bytes;
  for (const Tensor* input : call.inputs) bytes += input != nullptr ? input->byte_size() : 0;
  return bytes;
}

class RegionHost : public Host {
 public:
  RegionHost(const dense::Context& context, const std::vector<const Value*>& results)
      : context_(context), results_(results) {}

  Input input(std::size_t index) override {
    return {inputs[index]->data(), inputs[index]->shape()};
  }
  void* output(std::size_t index, std::span<const std::int64_t> shape) override {
    outputs.resize(results_.size());
    return (outputs[index] = context_.make(*results_[index]->type(), {shape.begin(), shape.end()}))
        .data();
  }
  int most_threads() const override { return context_.threads().count(); }
  void parallel_for(std::size_t count, void (*work)(void*, std::size_t), void* argument) override {
    context_.threads().parallel_for(count, [=](std::size_t i) { work(argument, i); });
  }

  std::vector<const Tensor*> inputs;
  std::vector<Tensor> outputs;

 private:
  const dense::Context& context_;
  const std::vector<const Value*>& results_;
};

}  // namespace

Schedule::Schedule(ir::Module module, Engine& engine, Threads& threads, Obstacles& obstacles)
    : module_(std::move(module)),
      engine_(engine),
      context_(engine.machine(), threads),
      constants_(module_.value_id_limit()),
      steps_(plan(module_.graph(), obstacles)) {}

Schedule::Schedule(std::string name, ir::Module module, Engine& engine, Threads& threads,
                   Obstacles& obstacles)
    : Schedule(std::move(module), engine, threads, obstacles) {
  name_ = std::move(name);
  if (!obstacles.empty()) return;
  for (std::optional<Tensor>& constant : constants_) {
    // As copies, since the file may be overwritten while the model runs.
    if (constant) constant_memory_.insert((constant = copy_of(*constant, context_))->data());
  }
  pack(steps_);
}

Obstacles Schedule::obstacles_in(ir::Module module, Engine& engine, Threads& threads) {
  Obstacles obstacles;
  const Schedule unpacked(std::move(module), engine, threads, obstacles);
  return obstacles;
}

Schedule::Steps Schedule::plan(const ir::Graph& graph, Obstacles& obstacles) {
  const std::vector<Node*> nodes = graph.nodes();
  const Extract flat = extract(module_, {nodes.begin(), nodes.end()}, {reads_of});
  const Partition partition = find_regions(flat.module, Claim::layers);
  std::map<int, std::vector<const Node*>> regions;  // By their first nodes.
  for (const std::vector<int>& ids : partition.regions) {
    for (const int id : ids) regions[ids.front()].push_back(nodes[id]);
  }

  Steps steps;
  for (int id = 0; id < std::ssize(nodes); ++id) {
    if (regions.contains(id)) {
      Extract region = extract(module_, regions[id]);
      steps.push_back({.unpacked = std::move(region.module),
                       .inputs = region.inputs,
                       .outputs = region.outputs});
    }
    if (partition.reasons[id].empty()) continue;  // It is in a region.
    if (const std::vector<Tensor> folded = evaluate(*nodes[id], context_); folded.size() == 1) {
      constants_[nodes[id]->output()->id()] = folded[0];  // A weight's DequantizeLinear.
      continue;
    }
    const Step& step = steps.emplace_back(plan_node(*nodes[id], obstacles));
    if (step.op && !step.op->run) obstacles.add(*nodes[id], partition.reasons[id]);
  }
  steps = in_order(std::move(steps));

  std::set<const Value*> is_needed_later(graph.outputs().begin(), graph.outputs().end());
  for (Step& step : steps | std::views::reverse) {
    keep_constants(step.inputs);
    for (const auto* values : {&step.inputs, &step.outputs}) {
      for (const Value* value : *values) {
        if (value && &value->graph() == &graph && is_needed_later.insert(value).second)
          step.last_uses.push_back(value);
      }
    }
  }
  keep_constants({graph.outputs().begin(), graph.outputs().end()});
  for (Value* weight : graph.initializers()) ir::Builder::remove_initializer(*weight);
  return steps;
}

Schedule::Step Schedule::plan_node(const Node& node, Obstacles& obstacles) {
  Step step{.node = &node,
            .op = dense::find_operator(node),
            .inputs = reads_of(node),
            .outputs = {node.outputs().begin(), node.outputs().end()}};
  if (!node.is("If")) return step;
  for (const char* name : {"then_branch", "else_branch"})
    step.branches.push_back(plan(**node.get<ir::Graph*>(name), obstacles));
  return step;
}

void Schedule::keep_constants(const std::vector<const Value*>& values) {
  for (const Value* value : values) {
    if (value && value->constant() && !constants_[value->id()])
      constants_[value->id()] = *value->constant();
  }
}

void Schedule::pack(Steps& steps) {
  for (Step& step : steps) {
    if (step.unpacked)
      step.region = &engine_.add_region(name_, *std::exchange(step.unpacked, std::nullopt),
                                        &context_.threads());
    if (step.op != nullptr) {
      step.memo = std::make_unique<dense::Memo>();
      for (const Value* input : step.inputs)
        step.memo->is_constant.push_back(!input || constants_[input->id()]);
    }
    for (Steps& branch : step.branches) pack(branch);
  }
}

const Tensor& Schedule::find(const Frame& frame, const Value& value) const {
  const std::optional<Tensor>& found =
      frame[value.id()] ? frame[value.id()] : constants_[value.id()];
  if (!found || found->type() != value.type())
    fail_internally("\"{}\" was not computed as planned", value.name());
  return *found;
}

std::vector<Tensor> Schedule::run_region(const Step& step, const Frame& frame,
                                         const dense::Context& context) const {
  RegionHost host(context, step.outputs);
  for (const Value* input : step.inputs) host.inputs.push_back(&find(frame, *input));
  engine_.run(*step.region, host);
  return std::move(host.outputs);
}

std::vector<Tensor> Schedule::run_node(const Step& step, Frame& frame,
                                       const dense::Context& context) const {
  dense::Call call{.node = *step.node, .context = context, .memo = step.memo.get()};
  for (const Value* input : step.node->inputs())
    call.inputs.push_back(input ? &find(frame, *input) : nullptr);
  if (step.op != nullptr && !engine_.is_profiling()) return step.op->outputs_of(call);
  if (step.op != nullptr) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<Tensor> outputs = step.op->outputs_of(call);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    engine_.record({.region = name_,
                    .name = step.node->name(),
                    .op = step.node->op(),
                    .kernel = "dense",
                    .microseconds = time.count(),
                    .bytes = bytes_moved(call, outputs)});
    return outputs;
  }
  const bool holds = call.number(0) != 0;
  run(step.branches[holds ? 0 : 1], frame, context);
  for (const Value* output :
       (*step.node->get<ir::Graph*>(holds ? "then_branch" : "else_branch"))->outputs())
    call.more_outputs.push_back(find(frame, *output));
  return std::move(call.more_outputs);
}

void Schedule::run(const Steps& steps, Frame& frame, const dense::Context& context) const {
  for (const Step& step : steps) {
    std::vector<Tensor> results;
    try {
      results = step.node ? run_node(step, frame, context) : run_region(step, frame, context);
    } catch (const Error& error) {
      if (!step.node) throw;  // A region names the node itself.
      throw Error(describe(*step.node) + ": " + error.what(), error.kind());
    }
    for (std::size_t i = 0; i < std::min(results.size(), step.outputs.size()); ++i) {
      if (step.outputs[i]) frame[step.outputs[i]->id()] = std::move(results[i]);
    }
    for (const Value* value : step.last_uses) frame[value->id()].reset();
  }
}

Tensors Schedule::run(const Tensors& inputs, Threads& threads) const {
  Frame frame(constants_.size());
  std::set<const void*> taken;  // An output must be the caller's own to write to.
  for (const Value* input : module_.graph().inputs())
    taken.insert(frame[input->id()].emplace(inputs.at(input->name())).data());
  const dense::Context context = context_.on(threads);
  run(steps_, frame, context);
  Tensors outputs;
  for (const Value* value : module_.graph().outputs()) {
    const Tensor& output = find(frame, *value);
    const bool is_constant = constant_memory_.contains(output.data());
    outputs[value->name()] =
        taken.insert(output.data()).second && !is_constant ? output : copy_of(output, context);
  }
  return outputs;
}

void Schedule::release_idle_memory() const {
  engine_.release_idle_memory();
  context_.release_idle_memory();
}

}  // namespace ferry::cpu
