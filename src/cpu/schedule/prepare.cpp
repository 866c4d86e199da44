#include "cpu/schedule/prepare.h"

#include "cpu/dense/operator.h"
#include "cpu/schedule/expand_qlinear.h"
#include "cpu/schedule/fuse_weights.h"
#include "ir/rewriter.h"

namespace ferry::cpu {
namespace {

using ir::Node;
using ir::Value;

constexpr std::int64_t oldest_opset = 7;
constexpr std::int64_t newest_opset = 27;
/// A larger result waits for the run that needs it.
constexpr std::size_t most_folded_bytes = 256 << 20;

ir::Facts facts_of(const dense::Form& form) {
  ir::Facts facts{form.type};
  if (form.rank >= 0) facts.shape = ir::Dims(*form.rank);
  if (form.rank == 1 && form.length) facts.shape = ir::Dims{*form.length};
  return facts;
}

class Preparation {
 public:
  Preparation(ir::Module& module, const Machine& machine, Threads& threads)
      : rewriter_(module), context_(machine, threads, most_folded_bytes) {}

  void prepare(const ir::Graph& graph) {
    for (Node* node : graph.nodes()) {
      if (node->is_erased() || rewriter_.erase_if_unused(*node)) continue;
      node->is("If") ? prepare_branches(*node) : about(describe(*node), [&] { prepare(*node); });
    }
  }

  Obstacles obstacles;

 private:
  void decline(const Node& node, const std::string& reason) { obstacles.add(node, reason); }

  void prepare_branches(Node& node) {
    const auto branch = [&](const char* name) {
      ir::Graph* const* graph = node.get<ir::Graph*>(name);
      if (!graph || !node.input(0) || !(*graph)->inputs().empty() ||
          (*graph)->outputs().size() != node.outputs().size()) {
        refuse("{}: it lacks its condition, or a {} that suits it", describe(node), name);
      }
      return *graph;
    };
    ir::Graph* first = branch("then_branch");
    ir::Graph* second = branch("else_branch");
    prepare(*first);
    prepare(*second);
    for (std::size_t i = 0; i < node.outputs().size(); ++i) {
      const dense::Form a = dense::form_of(first->outputs()[i]);
      const dense::Form b = dense::form_of(second->outputs()[i]);
      if (a.type && b.type && a.type != b.type)
        refuse("{}: its branches give different types", describe(node));
      if (node.output(i))
        rewriter_.set_facts(*node.output(i),
                            facts_of({a.type, a.rank == b.rank ? a.rank : std::nullopt}));
    }
  }

  void prepare(Node& node) {
    const dense::Operator* op = dense::find_operator(node);
    if (op == nullptr) return decline(node, "ferry has no kernel for it");
    for (std::size_t i = 0; i < op->inputs; ++i) {
      if (!node.input(i)) refuse("it lacks its input {}", i);
    }
    // An input with no type comes from a node that is declined already.
    if (std::ranges::any_of(node.inputs(),
                            [](const Value* x) { return x && x->producer() && !x->type(); }))
      return;
    if (const auto declined = op->check ? op->check(node) : std::nullopt)
      return decline(node, declined->reason);
    if (!take_outputs(node, *op)) return;

    const bool only_converts = node.is("Cast") || node.is("CastLike") || node.is("Constant");
    const auto is_foreign = [](const Value* x) {
      return x && !(x->type() && dense::is_supported(*x->type()));
    };
    const bool has_foreign_input = std::ranges::any_of(node.inputs(), is_foreign);
    // The layers read a weight through its DequantizeLinear.
    if ((only_converts || !has_foreign_input) && !node.is("DequantizeLinear") && fold(node)) return;
    if (has_foreign_input || std::ranges::any_of(node.outputs(), is_foreign))
      return decline(node, "ferry does not compute in its type");
    simplify(node);
  }

  bool take_outputs(Node& node, const dense::Operator& op) {
    for (std::size_t i = node.outputs().size(); i-- > op.most_outputs;) {
      if (node.output(i) && node.output(i)->is_used()) {
        decline(node, "it has a further output, such as indices or statistics");
        return false;
      }
      rewriter_.remove_output(node, i);
    }
    for (std::size_t i = 0; i < node.outputs().size(); ++i) {
      if (node.output(i)) rewriter_.set_facts(*node.output(i), facts_of(op.infer(node, i)));
    }
    if (!node.is("Constant") || node.output()->type()) return true;
    decline(node, "it is sparse, or holds strings");
    return false;
  }

  bool fold(Node& node) {
    const std::vector<Tensor> results = evaluate(node, context_);
    const std::vector<Value*>& outputs = node.outputs();
    for (std::size_t i = 0; i < std::min(results.size(), outputs.size()); ++i) {
      if (outputs[i] && outputs[i]->is_used())
        rewriter_.replace_with_constant(*outputs[i], results[i]);
    }
    return !results.empty();
  }

  void simplify(Node& node) {
    Value* input = node.input(0);
    Value* output = node.output();
    if (!input || !output) return;
    const bool changes_nothing = node.is("Identity") || node.is("Dropout") ||
                                 (node.is("Cast") && input->type() == output->type());
    if (changes_nothing && !ir::Rewriter::needs_identity(*output, *input))
      return rewriter_.replace(*output, *input);
    const auto sizes = node.is("Shape") && node.attributes().empty() && input->shape()
                           ? to_numbers(*input->shape())
                           : std::nullopt;
    if (sizes) return rewriter_.replace_with_constant(*output, dense::int64_list(*sizes));
    if (const auto* fill = node.get<ir::StoredTensor>("value"); fill && fill->dense) {
      // It must not keep the file mapped.
      return rewriter_.set_attribute(
          node, "value",
          ir::StoredTensor{dense::strided(context_, dense::reshape(*fill->dense, {}), {}, {})});
    }
    if (node.is("DequantizeLinear")) return copy_for_each_reader(node);
    fuse_weights(node, rewriter_, context_);
  }

  /// An int8 layer takes its DequantizeLinear into itself.
  void copy_for_each_reader(Node& node) {
    while (node.output()->uses().size() > (node.output()->is_output() ? 0 : 1)) {
      const ir::Use use = node.output()->uses().back();
      Value* copy = rewriter_.add(node, node.op(), node.inputs(), node.attributes());
      rewriter_.set_facts(*copy, node.output()->facts());
      rewriter_.set_input(*use.node, use.index, copy);
    }
  }

  ir::Rewriter rewriter_;
  dense::Context context_;
};

}  // namespace

std::vector<Tensor> evaluate(const Node& node, const dense::Context& context) {
  const dense::Operator* op = dense::find_operator(node);
  if (op == nullptr || op->run == nullptr) return {};
  dense::Call call{node, context};
  for (const Value* input : node.inputs()) {
    if (input && !input->constant()) return {};
    call.inputs.push_back(input ? input->constant() : nullptr);
  }
  try {
    return op->outputs_of(call);
  } catch (const Error&) {
    return {};  // It may be in a branch that no run takes.
  }
}

Obstacles prepare(ir::Module& module, const Machine& machine, Threads& threads) {
  const ir::Graph& graph = module.graph();
  std::vector<Value*> weights = graph.inputs();
  std::erase_if(weights, [](const Value* input) { return !input->initializer(); });
  ir::Rewriter(module).remove_inputs(module.graph(), weights);

  Preparation preparation(module, machine, threads);
  Obstacles& obstacles = preparation.obstacles;
  if (module.opset() >= oldest_opset && module.opset() <= newest_opset) {
    expand_qlinear(module);
    preparation.prepare(graph);
  } else {
    obstacles.add(fmt::format("its opset is {}, expected {} to {}", module.opset(), oldest_opset,
                              newest_opset));
  }
  const auto is_tensor = [](const Value* output) { return output->type().has_value(); };
  if (obstacles.empty() && !std::ranges::all_of(graph.outputs(), is_tensor))
    obstacles.add("an output is not a tensor of numbers");
  return std::move(obstacles);
}

}  // namespace ferry::cpu
