#include "verify/interface.h"

#include <algorithm>

#include "base/log.h"
#include "base/tensor.h"
#include "ferry/error.h"
#include "graph/onnx/encode.h"
#include "graph/onnx/standard.h"
#include "graph/rewriter.h"

namespace ferry::verification {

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
    if (auto info = declared_info(*output)) header.outputs.push_back(std::move(*info));
  }
  header.activations.resize(header.outputs.size(), Activation::unknown);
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
