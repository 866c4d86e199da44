#include "targets/ncnn/lowering.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "analysis/shapes.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "ir/rewriter.h"
#include "ir/tensors.h"
#include "targets/ncnn/check/conventions.h"
#include "targets/ncnn/operator_table.h"

namespace ferry::ncnn {
namespace {

Operators all_operators() {
  Operators all;
  for (const auto family : {window_operators, linear_operators, recurrent_operators,
                            normalization_operators, activation_operators, arithmetic_operators,
                            indexing_operators, resize_operators, quantization_operators}) {
    std::ranges::move(family(), std::back_inserter(all));
  }
  return all;
}

const Operator* operator_for(const Node& node) {
  static const auto by_name = [] {
    std::map<std::string, Operator> table;
    for (const Operator& each : all_operators()) {
      for (const auto name : std::views::split(each.names, std::string_view(", "))) {
        table[{name.begin(), name.end()}] = each;
      }
    }
    return table;
  }();
  const auto found = by_name.find(node.op());
  return node.is_standard() && found != by_name.end() ? &found->second : nullptr;
}

[[noreturn]] void refuse_operator(const Node& node) {
  const std::string& op = node.op();
  if (node.is("Shape") || node.is("Size")) refuse_dynamic("a size that the model computes with");
  if (op.starts_with("QLinear") || op.ends_with("Integer") || op == "DynamicQuantizeLinear") {
    throw Unsupported("only the QDQ form of quantization is converted",
                      "quantize the float model with `ferry quantize --target ncnn`");
  }
  if (!node.subgraphs().empty()) {
    throw Unsupported("ncnn has no branches or loops",
                      "fix the sizes that it depends on with --shape, or export one path alone");
  }
  const Value* first = node.input(0);
  const std::string cut = first && first->producer() && !first->name().empty()
                              ? fmt::format(
                                    "cut the model before it, with --outputs {}, and do "
                                    "the rest in your program",
                                    first->name())
                              : "do this step in your program";
  throw Unsupported(node.is_standard() ? "ferry has no lowering for it" : "it is a custom operator",
                    cut + "; or rewrite it with what `ferry convert --operators` lists");
}

/// Inference leaves a size open where runtimes disagree on it. The check holds to ONNX Runtime's.
void measure_open_sizes(Node& node, ir::Rewriter& rewriter, analysis::Evaluator& evaluator) {
  const auto is_fixed = [](const Value* x) { return x->shape() && to_numbers(*x->shape()); };
  const bool slides = node.op().starts_with("Conv") || node.op().ends_with("Pool") ||
                      node.is("Resize") || node.is("Upsample");
  if (!slides || !node.is_standard() || !node.output() || is_fixed(node.output())) return;
  std::vector<Tensor> inputs;
  for (const Value* input : node.inputs()) {
    if (!input || input->constant()) {
      inputs.push_back(input ? *input->constant() : Tensor());
      continue;
    }
    if (!is_fixed(input) || input->type() != ElementType::float32) return;
    inputs.emplace_back(ElementType::float32, *to_numbers(*input->shape()));
    std::ranges::fill(inputs.back().values<float>(), 1.0F);
  }
  try {
    const Tensor result = evaluator.evaluate(node, inputs)[0];
    rewriter.set_facts(*node.output(), {result.type(), ir::to_dims(result.shape())});
  } catch (const Error& error) {
    log::detail(error.what());
  }
}

/// Here dynamic axes of one name are taken to have one size, as the model declares.
void unify_dynamic_axes(ir::Module& module) {
  analysis::infer_shapes(module);
  ir::Rewriter rewriter(module);
  std::map<std::string, Dim> named;
  for (Value* input : module.graph().required_inputs()) {
    ir::Facts facts = input->facts();
    if (!facts.shape || !input->declaration() || !input->declaration()->shape) continue;
    for (std::size_t i = 0; i < facts.shape->size(); ++i) {
      const std::string& name = (*input->declaration()->shape)[i].name;
      Dim& size = (*facts.shape)[i];
      if (size.is_number()) continue;
      size = size.known_at_least(1);
      if (!name.empty() && name != "?") size = named.emplace(name, size).first->second;
    }
    rewriter.set_facts(*input, std::move(facts));
  }
}

/// The rows of the largest constant table that it picks from, or 0.
std::int64_t index_limit_of(const Value& value) {
  std::int64_t limit = 0;
  for (const auto& [user, index] : value.uses()) {
    if (user->is("Gather") && index == 1 && user->get_int("axis", 0) == 0) {
      const Value* table = user->input(0);
      if (const Node* source = table->produced_by("DequantizeLinear")) table = source->input(0);
      if (table->constant()) limit = std::max(limit, table->dim(0).number().value_or(0));
    } else if (index == 0 && (is_reshaping(*user) || user->is("Cast"))) {
      limit = std::max(limit, index_limit_of(*user->output()));
    }
  }
  return limit;
}

void add_input(const Value& input, Context& context) {
  Network& network = context.network();
  if (!input.type() || !input.shape()) {
    refuse("input \"{}\" is {}, but ncnn needs a tensor of known rank; give --shape", input.name(),
           describe(input.facts()));
  }
  const Dims dims = verification::ncnn_dims(*input.shape());
  const BlobId blob = network.add_blob(
      {.dims = dims, .index_limit = ir::is_integer(*input.type()) ? index_limit_of(input) : 0});
  network.layers.push_back({.type = "Input",
                            .name = input.name(),
                            .outputs = {blob},
                            .settings = extent_settings(dims)});
  network.inputs.push_back({input.name(), blob});
  context.define(input, {&network, blob, *input.shape()});
}

Array lower_node(const Node& node, Context& context) {
  for (const auto pattern : {lower_linear, lower_layer_norm, lower_gated_activation}) {
    if (auto result = pattern(node, context)) return std::move(*result);
  }
  const Operator* lowering = operator_for(node);
  if (!lowering) refuse_operator(node);
  return lowering->lower(node, context);
}

/// Lets lowering go on, so that every node at fault is found.
void add_refusal(const Node& node, const Value& output, const Unsupported& refusal,
                 Context& context) {
  Network& network = context.network();
  const Dims shape = output.shape().value_or(Dims(1));
  Layer layer{.type = Layer::refused, .outputs = {network.add_blob({.dims = plain_dims(shape)})}};
  // A node that only lacks the rank of a refused node's output is not at fault itself.
  const auto lacks_rank = [](const Value* x) { return x && x->producer() && !x->shape(); };
  if (!operator_for(node) || std::ranges::none_of(node.inputs(), lacks_rank)) {
    layer.name = fmt::format("{}: {}; {}", describe(node), refusal.reason, refusal.way_round);
  }
  for (const Value* input : node.inputs()) {
    if (!input || !context.is_defined(*input) || input->facts().elements) continue;
    layer.inputs.push_back(context.array_or_indices(*input).blob);
  }
  context.define(output, {&network, layer.outputs[0], shape});
  network.layers.push_back(std::move(layer));
}

/// Where inference does not know the operator well, its lowering has worked the shape out.
void adopt_shape(Value& output, const Array& array, ir::Rewriter& rewriter) {
  if (output.shape() && !output.produced_by("Einsum")) return;
  const auto type = output.type() ? output.type() : output.producer()->input(0)->type();
  rewriter.set_facts(output, {type, array.shape});
}

void add_node(const Node& node, Context& context, ir::Rewriter& rewriter) {
  std::vector<Layer>& layers = context.network().layers;
  const std::size_t first_new = layers.size();
  Unsupported refusal("only its first output can be computed", "do without the others");
  try {
    const auto lacks_rank = [](const Value* x) { return x && !x->shape(); };
    if (operator_for(node) && std::ranges::any_of(node.inputs(), lacks_rank))
      refuse_dynamic("a rank");
    if (node.output()) {
      const Array result = lower_node(node, context);
      adopt_shape(*node.output(), result, rewriter);
      context.define(*node.output(), result);
    } else if (const Operator* lowering = operator_for(node)) {
      lowering->lower(node, context);  // A recurrent node may give only its last state.
    }
  } catch (const Unsupported& thrown) {
    refusal = thrown;
  }
  // The last layer gets the node's own name, and those that lead up to it are named after it.
  const std::string& name = node.name().empty() ? node.op() : node.name();
  for (std::size_t i = first_new; i < layers.size(); ++i) {
    layers[i].name = i + 1 == layers.size() ? name : name + "." + layers[i].type;
  }
  for (const Value* output : node.outputs()) {
    if (output && !context.is_defined(*output)) add_refusal(node, *output, refusal, context);
  }
}

void add_output(const Value& output, Context& context) {
  Network& network = context.network();
  if (std::ranges::count(network.outputs, output.name(), &Network::End::onnx_name) > 0) return;
  Array array = context.array(output);
  try {
    array = stored_as(array, verification::ncnn_dims(array.shape));
    if (network.blobs[array.blob].constant) array = apply("Noop", array);
  } catch (const Unsupported& refusal) {
    array = apply(Layer::refused, reshape(array, {}));
    network.layers.back().name =
        fmt::format("output \"{}\": {}; {}", output.name(), refusal.reason, refusal.way_round);
  }
  network.outputs.push_back({output.name(), array.blob});
}

void report_refusals(const Network& network) {
  std::vector<std::string_view> messages;
  bool is_refused = false;
  for (const Layer& layer : network.layers) {
    if (layer.type != Layer::refused) continue;
    is_refused = true;
    if (!layer.name.empty() && (messages.empty() || messages.back() != layer.name)) {
      messages.push_back(layer.name);
    }
  }
  if (!is_refused) return;
  if (messages.empty()) fail("the rank of a tensor is not known; fix the inputs' with --shape");
  std::string list;
  for (const std::string_view message : messages) list += "\n  " + printable(message);
  fail("{} cannot be converted to ncnn, so nothing was written:{}",
       counted(messages.size(), "node"), list);
}

}  // namespace

std::string operator_table() {
  std::string table = "| ONNX | ncnn |\n|---|---|\n";
  for (const Operator& each : all_operators()) {
    table += fmt::format("| {} | {} |\n", each.names, each.layers);
  }
  return table;
}

Network lower(ir::Module& module) {
  Network network;
  Context context(network);
  ir::Rewriter rewriter(module);
  unify_dynamic_axes(module);
  for (const Value* input : module.graph().required_inputs()) add_input(*input, context);
  for (Node* node : module.graph().nodes()) {
    rewriter.infer(*node);
    measure_open_sizes(*node, rewriter, context.evaluator);
    if (!context.fold(*node)) add_node(*node, context, rewriter);
  }
  for (const Value* output : module.graph().outputs()) add_output(*output, context);
  remove_unused_layers(network);
  report_refusals(network);
  return network;
}

}  // namespace ferry::ncnn
