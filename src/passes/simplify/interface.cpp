#include "passes/simplify/interface.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <ranges>

#include "analysis/shapes.h"
#include "base/error.h"
#include "ir/rewriter.h"

namespace ferry::passes {
namespace {

using ir::Declaration;
using ir::DeclaredAxis;
using ir::Module;
using ir::Node;
using ir::Rewriter;
using ir::Value;

using Axes = std::vector<DeclaredAxis>;

std::string quoted_names(const std::vector<Value*>& values) {
  std::vector<std::string_view> names;
  names.reserve(values.size());
  for (const Value* value : values) names.push_back(value->name());
  return names.empty() ? "none" : fmt::format("\"{}\"", fmt::join(names, "\", \""));
}

Value* find_named(const std::vector<Value*>& values, std::string_view name) {
  const auto found = std::ranges::find(values, name, &Value::name);
  return found == values.end() ? nullptr : *found;
}

std::vector<Value*> computed_values(const std::vector<Node*>& nodes) {
  std::vector<Value*> values;
  for (const Node* node : nodes) {
    std::ranges::copy_if(node->outputs(), std::back_inserter(values), std::identity());
  }
  return values;
}

/// An axis with neither a size nor a name stands for "as it is".
DeclaredAxis parse_axis(const std::string& word) {
  if (word == "-1" || word == "?") return {};
  if (!word.empty() && (std::isalpha(static_cast<unsigned char>(word[0])) || word[0] == '_')) {
    return {.name = word};
  }
  std::int64_t size = -1;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, size).ptr != end || size < 0) {
    refuse("\"{}\" is not a size; write it as in NAME:batch,3,224,224", word);
  }
  return {.size = size};
}

std::pair<Value*, Axes> parse_shape(const Module& module, std::string_view argument) {
  const std::vector<Value*> inputs = module.graph().required_inputs();
  const std::size_t colon = argument.rfind(':');
  Value* input = nullptr;
  if (colon != std::string_view::npos) {
    input = find_named(inputs, argument.substr(0, colon));
    if (!input) refuse("there is no such input; the inputs are {}", quoted_names(inputs));
    argument.remove_prefix(colon + 1);
  } else if (inputs.size() == 1) {
    input = inputs.front();
  } else {
    refuse("say which input, as in NAME:{}; the inputs are {}", argument, quoted_names(inputs));
  }
  Axes axes;
  for (const auto word : std::views::split(argument, ',')) {
    axes.push_back(parse_axis({word.begin(), word.end()}));
  }
  const auto& declared = input->declaration();
  if (!declared || declared->onnx_type == 0) refuse("\"{}\" is not a tensor", input->name());
  if (declared->shape && declared->shape->size() != axes.size()) {
    refuse("{} axes were given, but \"{}\" is {}", axes.size(), input->name(),
           describe(input->facts()));
  }
  return {input, axes};
}

template <typename Edit>
void edit_axes(const std::vector<Value*>& values, Rewriter& rewriter, Edit edit) {
  for (Value* value : values) {
    std::optional<Declaration> declaration = value->declaration();
    if (!declaration || !declaration->shape) continue;
    std::ranges::for_each(*declaration->shape, edit);
    rewriter.set_declaration(*value, std::move(declaration));
  }
}

}  // namespace

void set_input_shapes(Module& module, const std::vector<std::string>& arguments) {
  if (arguments.empty()) return;
  Rewriter rewriter(module);
  std::vector<Value*> other_inputs = module.graph().required_inputs();
  std::map<std::string, DeclaredAxis> renamed;
  bool changes_a_size = false;
  for (const std::string& argument : arguments) {
    const auto [input, axes] =
        about("--shape " + argument, [&] { return parse_shape(module, argument); });
    Declaration declaration = *input->declaration();
    if (!declaration.shape) declaration.shape.emplace(axes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (!axes[i].size && axes[i].name.empty()) continue;
      DeclaredAxis& axis = (*declaration.shape)[i];
      changes_a_size |= axis.size && axis.size != axes[i].size;
      if (!axis.name.empty() && axis.name != "?") renamed.emplace(axis.name, axes[i]);
      axis = {axes[i].size, axes[i].name, axis.rest};
    }
    rewriter.set_declaration(*input, std::move(declaration));
    std::erase(other_inputs, input);
  }

  edit_axes(other_inputs, rewriter, [&](DeclaredAxis& axis) {
    const auto found = renamed.find(axis.name);
    if (found != renamed.end()) axis = {found->second.size, found->second.name, axis.rest};
  });
  // What the file says of the other values may no longer hold. Inference fills it in again.
  edit_axes(computed_values(module.graph().all_nodes()), rewriter, [&](DeclaredAxis& axis) {
    if (changes_a_size || renamed.contains(axis.name)) axis = {.rest = axis.rest};
  });
}

void cut_at(Module& module, const std::vector<std::string>& names) {
  if (names.empty()) return;
  ir::Graph& main = module.graph();
  std::vector<Value*> candidates = computed_values(main.nodes());
  for (const auto& more : {main.inputs(), main.initializers()}) {
    candidates.insert(candidates.end(), more.begin(), more.end());
  }
  analysis::infer_shapes(module);

  Rewriter rewriter(module);
  std::vector<Value*> outputs;
  for (const std::string& name : names) {
    Value* value = find_named(candidates, name);
    if (!value) {
      const std::vector<Node*> nodes = main.nodes();
      const auto node = std::ranges::find(nodes, name, &Node::name);
      if (node == nodes.end()) refuse("--outputs: the main graph has no value \"{}\"", name);
      refuse("--outputs: \"{}\" is a node; name what it makes, which is {}", name,
             quoted_names(computed_values({*node})));
    }
    if (std::ranges::count(outputs, value) > 0) refuse("--outputs: \"{}\" is given twice", name);
    if (!value->declaration() && value->type()) {
      Declaration declaration = {.onnx_type = static_cast<int>(*value->type())};
      if (value->rank()) declaration.shape.emplace(*value->rank());
      rewriter.set_declaration(*value, std::move(declaration));
    }
    outputs.push_back(value);
  }
  rewriter.set_outputs(main, outputs);
  for (Node* node : main.nodes()) rewriter.erase_if_unused(*node);
  std::vector<Value*> unused = main.inputs();
  std::erase_if(unused, [](const Value* input) { return input->is_used(); });
  rewriter.remove_inputs(main, unused);
}

void drop_outputs(Module& module, const std::vector<std::string>& names) {
  if (names.empty()) return;
  const std::vector<Value*>& all = module.graph().outputs();
  std::vector<Value*> kept = all;
  for (const std::string& name : names) {
    Value* output = find_named(all, name);
    if (!output) {
      refuse("--unused-output: there is no output \"{}\"; the outputs are {}", name,
             quoted_names(all));
    }
    std::erase(kept, output);
  }
  if (kept.empty()) refuse("--unused-output: no output would be left");
  Rewriter(module).set_outputs(module.graph(), kept);
}

void freeze_initializers(Module& module) {
  std::vector<Value*> weights = module.graph().inputs();
  std::erase_if(weights, [](const Value* input) { return !input->initializer(); });
  Rewriter(module).remove_inputs(module.graph(), weights);
}

}  // namespace ferry::passes
