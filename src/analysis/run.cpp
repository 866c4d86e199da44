#include "analysis/run.h"

#include <algorithm>
#include <string>
#include <unordered_map>

#include "backends/ort/exact_int8.h"
#include "backends/ort/reference_session.h"
#include "base/error.h"
#include "ir/builder.h"
#include "ir/onnx/encode.h"
#include "ir/onnx/io.h"
#include "ir/rewriter.h"
#include "model_file/int8_survey.h"
#include "os/cpus.h"

namespace ferry::analysis {
namespace {

/// ONNX Runtime refuses a newer version by its number alone, though few models use what is new.
constexpr std::int64_t newest_ir_version = 13;

using Weights = std::vector<std::pair<const Value*, Tensor>>;

/// Makes large constants into inputs, which ONNX Runtime reads in place. Drops what the file says
/// of shapes, which may be stale, and by which ONNX Runtime would share buffers.
void prepare(Graph& graph, Rewriter& rewriter, Weights& weights) {
  std::vector<Value*> values = graph.initializers();
  for (Node* node : graph.nodes()) {
    for (Graph* nested : node->subgraphs()) prepare(*nested, rewriter, weights);
    values.insert(values.end(), node->outputs().begin(), node->outputs().end());
  }
  Builder::set_label(graph, "graph", "");
  for (Value* value : values) {
    if (!value || value->is_input()) continue;
    if (std::optional<Declaration> declared = value->declaration()) {
      declared->shape.reset();
      rewriter.set_declaration(*value, std::move(declared));
    }
    const Tensor* tensor = value->constant();
    if (!tensor || tensor->byte_size() < 4096 || value->is_output() || !value->is_used()) continue;
    Value& input =
        Builder::add_input(rewriter.module().graph(), "", tensor->type(), tensor->shape());
    weights.emplace_back(&input, *tensor);
    for (const Use& use : std::vector(value->uses())) {
      rewriter.set_input(*use.node, use.index, &input);
    }
  }
}

}  // namespace

struct Session::State {
  ReferenceSession model;
  Tensors weights;
  std::vector<std::string> outputs;
};

Session::Session(const Module& module, const std::vector<const Value*>& outputs, int threads) {
  Module copy = module.clone();
  copy.info.ir_version = std::min(copy.info.ir_version, newest_ir_version);
  Graph& graph = copy.graph();
  Rewriter rewriter(copy);
  std::vector<Value*> wanted = graph.outputs();
  if (!outputs.empty()) {
    wanted.clear();
    for (const Value* output : outputs) wanted.push_back(&Builder::twin(copy, *output));
    rewriter.set_outputs(graph, wanted);
  }

  Weights weights;
  for (Value* input : graph.inputs()) {
    std::optional<Declaration> declared = input->declaration();
    if (declared && declared->shape) {
      for (DeclaredAxis& axis : *declared->shape) axis.name.clear();
      rewriter.set_declaration(*input, std::move(declared));
    }
    const StoredTensor* fallback = input->initializer();
    if (fallback && fallback->dense && fallback->dense->byte_size() >= 4096) {
      weights.emplace_back(input, *fallback->dense);
      Builder::remove_initializer(*input);
    }
  }
  prepare(graph, rewriter, weights);

  // ONNX Runtime's own fix for int8 saturation is part of its optimizer, which is off here.
  if (ort_int8_saturates()) remove_mixed_products(copy);
  const std::string encoded = serialize_onnx(copy);
  state_ = std::make_unique<State>(
      State{ReferenceSession(encoded, threads > 0 ? threads : default_threads())});
  const std::vector<std::string> names = unique_names(copy);
  for (const auto& [value, tensor] : weights) state_->weights[names[value->id()]] = tensor;
  for (const Value* output : wanted) state_->outputs.push_back(names[output->id()]);
}

Session::~Session() = default;

std::vector<Tensor> Session::run(const Tensors& inputs) const {
  Tensors all = inputs;
  all.insert(state_->weights.begin(), state_->weights.end());
  return state_->model.run(all, state_->outputs, false);
}

struct Evaluator::State {
  std::unordered_map<std::string, ReferenceSession> models;  // By their encoding.
};

Evaluator::Evaluator() : state_(std::make_unique<State>()) {}

Evaluator::~Evaluator() = default;

std::vector<Tensor> Evaluator::evaluate(const Node& node, const std::vector<Tensor>& inputs) {
  if (!node.subgraphs().empty()) fail("{} holds a graph", describe(node));
  // The inputs have types but no shapes, so that one session serves many nodes.
  const Module& whole = node.graph().module();
  Module module;
  module.info.ir_version = std::min(whole.info.ir_version, newest_ir_version);
  module.info.opsets = {{node.domain(), whole.opset(node.domain())}};
  Graph& graph = module.graph();
  Builder::set_label(graph, "node", "");
  Node& copy = Builder::add_node(graph, {.op = node.op(), .domain = node.domain()});
  Builder::link(copy, graph, nullptr);
  for (const Attribute& attribute : node.attributes()) Builder::add_attribute(copy, attribute);
  Tensors feeds;
  for (std::size_t i = 0; i < node.inputs().size(); ++i) {
    Value* input = node.input(i) ? &Builder::add_value(graph, fmt::format("x{}", i)) : nullptr;
    Builder::set_input(copy, i, input);
    if (!input) continue;
    Builder::add_input(*input);
    Builder::declare(*input, {static_cast<int>(inputs.at(i).type())});
    feeds[input->name()] = inputs[i];
  }
  std::vector<std::string> names;
  for (std::size_t i = 0; i < node.outputs().size(); ++i) {
    Value* output = node.output(i) ? &Builder::add_value(graph, fmt::format("y{}", i)) : nullptr;
    Builder::add_output(copy, output);
    if (!output) continue;
    Builder::add_output(*output);
    names.push_back(output->name());
  }

  constexpr std::size_t most_sessions = 256;
  if (state_->models.size() >= most_sessions) state_->models.clear();
  const std::string encoded = serialize_onnx(module);
  const ReferenceSession& model = state_->models.try_emplace(encoded, encoded, 1).first->second;
  std::vector<Tensor> results = model.run(feeds, names, true);
  for (std::size_t i = 0; i < node.outputs().size(); ++i) {
    if (!node.output(i)) results.emplace(results.begin() + static_cast<std::ptrdiff_t>(i));
  }
  return results;
}

}  // namespace ferry::analysis
