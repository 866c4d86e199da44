#include "data/interface.h"

#include <algorithm>

#include "base/log.h"
#include "base/tensor.h"
#include "ferry/error.h"
#include "graph/onnx/encode.h"
#include "graph/onnx/standard.h"
#include "graph/rewriter.h"

namespace ferry::verification {
namespace {

/// Values go by their ids, since those that a rewrite made have no names.
OutputRange range_of(const graph::Value& output) {
  std::map<std::string, const graph::Value*> values;
  const auto key_of = [&](const graph::Value* value) {
    return value ? values.emplace(std::to_string(value->id()), value).first->first : "";
  };
  return prove_range(key_of(&output), [&](const std::string& key) -> ValueOrigin {
    const graph::Value* value = key.empty() ? nullptr : values.at(key);
    if (value && value->constant()) return {.constant = *value->constant()};
    const graph::Node* node = value ? value->producer() : nullptr;
    if (!node || (node->output() != value && !node->is("If") && !node->is("Split"))) return {};
    ValueOrigin origin{node->is_standard() ? node->op() : node->domain() + "::" + node->op()};
    if (node->is("If")) {
      const std::size_t place = std::ranges::find(node->outputs(), value) - node->outputs().begin();
      for (const graph::Graph* branch : node->subgraphs()) {
        if (place < branch->outputs().size())
          origin.inputs.push_back(key_of(branch->outputs()[place]));
      }
      return origin;
    }
    for (const graph::Value* input : node->inputs()) origin.inputs.push_back(key_of(input));
    for (const graph::Attribute& attribute : node->attributes()) {
      if (const auto* real = std::get_if<float>(&attribute.content))
        origin.attributes[attribute.name] = *real;
    }
    return origin;
  });
}

}  // namespace

std::optional<TensorInfo> declared_info(const graph::Value& value) {
  const auto& declaration = value.declaration();
  const auto type = declaration ? element_type_from_onnx(declaration->onnx_type) : std::nullopt;
  if (!type) return std::nullopt;
  TensorInfo info{.name = value.name(), .type = *type};
  if (!declaration->shape) return info;
  info.shape.emplace();
  for (const graph::DeclaredAxis& axis : *declaration->shape) {
    info.shape->push_back(std::max<std::int64_t>(axis.size.value_or(-1), -1));
    info.axis_names.push_back(axis.name == "?" ? "" : axis.name);
  }
  return info;
}

ModelHeader interface_of(const graph::Module& module, const std::string& name) {
  ModelHeader header;
  header.name = name;
  header.metadata.insert(module.info.metadata.begin(), module.info.metadata.end());
  for (const graph::Value* input : module.graph().inputs()) {
    if (auto info = declared_info(*input)) {
      (input->initializer() ? header.optional_inputs : header.inputs).push_back(std::move(*info));
    } else if (!input->initializer()) {
      header.non_numeric_inputs.push_back(input->name());
    }
  }
  for (const graph::Value* output : module.graph().outputs()) {
    if (auto info = declared_info(*output)) {
      header.ranges[info->name] = range_of(*output);
      header.outputs.push_back(std::move(*info));
    }
  }
  return header;
}

graph::Module with_shapes(const graph::Module& module, const InputShapes& shapes) {
  graph::Module copy = module.clone();
  graph::Rewriter rewriter(copy);
  std::vector<graph::Value*> defaults;
  for (graph::Value* input : copy.graph().inputs()) {
    const auto found = shapes.find(input->name());
    if (found != shapes.end() && input->declaration()) {
      graph::Declaration declaration = *input->declaration();
      if (!declaration.shape) declaration.shape.emplace();
      declaration.shape->resize(found->second.size());
      for (std::size_t i = 0; i < found->second.size(); ++i) {
        if (found->second[i] >= 0) (*declaration.shape)[i] = {.size = found->second[i]};
      }
      rewriter.set_declaration(*input, std::move(declaration));
    } else if (input->initializer()) {
      defaults.push_back(input);
    }
  }
  rewriter.remove_inputs(copy.graph(), defaults);
  graph::infer_shapes(copy);
  return copy;
}

graph::Module with_named_values(const graph::Module& original) {
  graph::Module module = original.clone();
  graph::infer_shapes(module);
  const std::vector<std::string> names = graph::unique_names(module);
  graph::Rewriter rewriter(module);
  for (const graph::Node* node : module.graph().all_nodes()) {
    for (const auto* values : {&node->inputs(), &node->outputs()}) {
      for (graph::Value* value : *values) {
        if (value && value->name().empty()) rewriter.rename(*value, names[value->id()]);
      }
    }
  }
  return module;
}

InputShapes shapes_of(const Tensors& tensors) {
  InputShapes shapes;
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.shape();
  return shapes;
}

graph::Module without_functions(const graph::Module& module) {
  try {
    if (!module.info.functions.empty()) return graph::inline_functions(module);
  } catch (const Error& error) {
    log::detail(error.what());
  }
  return module.clone();
}

std::vector<const graph::Value*> values_read_by(const graph::Node& node) {
  std::vector<const graph::Value*> values(node.inputs().begin(), node.inputs().end());
  for (const graph::Graph* body : node.subgraphs()) {
    std::vector<const graph::Value*> inner(body->outputs().begin(), body->outputs().end());
    for (const graph::Node* part : body->nodes()) {
      std::ranges::copy(values_read_by(*part), std::back_inserter(inner));
    }
    std::ranges::copy_if(inner, std::back_inserter(values),
                         [&](const graph::Value* value) { return &value->graph() != body; });
  }
  std::erase(values, nullptr);
  return values;
}

}  // namespace ferry::verification
