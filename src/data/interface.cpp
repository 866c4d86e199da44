#include "data/interface.h"

#include <algorithm>

#include "analysis/onnx/standard.h"
#include "analysis/shapes.h"
#include "base/log.h"
#include "base/tensor.h"
#include "ferry/error.h"
#include "ir/onnx/encode.h"
#include "ir/rewriter.h"

namespace ferry::verification {

ir::Module with_shapes(const ir::Module& module, const InputShapes& shapes) {
  ir::Module copy = module.clone();
  ir::Rewriter rewriter(copy);
  std::vector<ir::Value*> defaults;
  for (ir::Value* input : copy.graph().inputs()) {
    const auto found = shapes.find(input->name());
    if (found != shapes.end() && input->declaration()) {
      ir::Declaration declaration = *input->declaration();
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
  analysis::infer_shapes(copy);
  return copy;
}

ir::Module with_named_values(const ir::Module& original) {
  ir::Module module = original.clone();
  analysis::infer_shapes(module);
  const std::vector<std::string> names = ir::unique_names(module);
  ir::Rewriter rewriter(module);
  for (const ir::Node* node : module.graph().all_nodes()) {
    for (const auto* values : {&node->inputs(), &node->outputs()}) {
      for (ir::Value* value : *values) {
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

ir::Module without_functions(const ir::Module& module) {
  try {
    if (!module.info.functions.empty()) return analysis::inline_functions(module);
  } catch (const Error& error) {
    log::detail(error.what());
  }
  return module.clone();
}

std::vector<const ir::Value*> values_read_by(const ir::Node& node) {
  std::vector<const ir::Value*> values(node.inputs().begin(), node.inputs().end());
  for (const ir::Graph* body : node.subgraphs()) {
    std::vector<const ir::Value*> inner(body->outputs().begin(), body->outputs().end());
    for (const ir::Node* part : body->nodes()) {
      std::ranges::copy(values_read_by(*part), std::back_inserter(inner));
    }
    std::ranges::copy_if(inner, std::back_inserter(values),
                         [&](const ir::Value* value) { return &value->graph() != body; });
  }
  std::erase(values, nullptr);
  return values;
}

}  // namespace ferry::verification
