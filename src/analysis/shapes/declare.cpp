#include <unordered_map>

#include "analysis/shapes.h"
#include "ir/onnx/decode.h"
#include "ir/rewriter.h"

namespace ferry::analysis {
namespace {

class Declarer {
 public:
  explicit Declarer(Module& module) : rewriter_(module) {
    for (const Value* input : module.graph().inputs()) {
      for (std::int64_t axis = 0; axis < input->rank().value_or(0); ++axis) {
        const std::string& name = (*input->declaration()->shape)[axis].name;
        if (input->dim(axis).is_number() || name.empty()) continue;
        names_[input->dim(axis).hash()] = name;
        ++axes_named_[name];
      }
    }
  }

  void declare(Graph& graph) {
    drop_unused_declarations(graph);
    for (Value* value : graph.initializers()) {
      if (value->is_output() || (value->declaration() && !value->declaration()->rest.empty())) {
        declare(*value);
      } else if (!value->is_input()) {
        rewriter_.set_declaration(*value, std::nullopt);
      }
    }
    for (const Node* node : graph.nodes()) {
      for (Graph* nested : node->subgraphs()) declare(*nested);
      for (Value* output : node->outputs()) {
        // Of a custom operator, what the file says is all that a runtime may have to go on.
        if (output && node->is_standard()) declare(*output);
      }
    }
  }

 private:
  void declare(Value& value) {
    if (value.is_input() || !value.type()) return;
    Declaration declared = value.declaration().value_or(Declaration());
    if (declared.onnx_type == 0) declared.type_rest.clear();
    declared.onnx_type = static_cast<int>(*value.type());
    const bool is_interface = value.is_output() && !value.graph().owner();
    const auto old_axes = declared.shape.value_or(std::vector<DeclaredAxis>());
    if (!is_interface && (value.shape() || !value.is_output())) declared.shape.reset();
    if (const auto& dims = value.shape()) {
      if (!declared.shape || declared.shape->size() != dims->size()) {
        declared.shape.emplace(dims->size());
      }
      for (std::size_t i = 0; i < dims->size(); ++i) {
        // New names on inner values would switch on fusions in ONNX Runtime that the original did
        // not get, and its SkipLayerNormalization is slower on a CPU than the nodes it replaces.
        const bool was_named = i < old_axes.size() && !old_axes[i].name.empty();
        if (is_interface || was_named || (*dims)[i].is_number()) {
          update((*declared.shape)[i], (*dims)[i], is_interface);
        }
      }
    }
    rewriter_.set_declaration(value, std::move(declared));
  }

  void update(DeclaredAxis& axis, const Dim& dim, bool is_interface) const {
    if (dim.is_number()) {
      axis.size = dim.number();
      axis.name.clear();
    } else if (const auto found = names_.find(dim.hash()); found != names_.end()) {
      axis.size.reset();
      // ONNX Runtime shares a buffer between values whose axes have the same names.
      const bool is_safe = is_interface || axes_named_.at(found->second) == 1;
      if (axis.name.empty() && is_safe) axis.name = found->second;
    }
  }

  Rewriter rewriter_;
  std::unordered_map<std::uint64_t, std::string> names_;  // Of the inputs' dynamic axes, by hash.
  std::unordered_map<std::string, int> axes_named_;
};

}  // namespace

void declare_shapes(Module& module) { Declarer(module).declare(module.graph()); }

}  // namespace ferry::analysis
