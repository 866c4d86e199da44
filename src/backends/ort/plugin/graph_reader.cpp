#include "backends/ort/plugin/graph_reader.h"

#include <memory>
#include <string_view>
#include <unordered_map>

#include "backends/ort/ort_types.h"
#include "base/tensor.h"
#include "ir/builder.h"

namespace ferry::provider {
namespace {

using ir::Builder;

class Reader {
 public:
  Reader(Ort ort, Weights weights) : ort_(ort), weights_(weights) {}

  ReadGraph read(const OrtGraph* graph, const OrtNode* fused_node) && {
    read_opsets(graph);
    // ONNX Runtime lists nodes in topological order.
    result_.nodes = ort_.list(ort_->Graph_GetNumNodes, ort_->Graph_GetNodes, graph);
    for (const OrtNode* node : result_.nodes) read_node(node);
    if (fused_node != nullptr) {
      for (const OrtValueInfo* input : inputs_of(fused_node)) Builder::add_input(*value_of(input));
    }
    const auto outputs = fused_node != nullptr
                             ? outputs_of(fused_node)
                             : ort_.list(ort_->Graph_GetNumOutputs, ort_->Graph_GetOutputs, graph);
    for (const OrtValueInfo* output : outputs) Builder::add_output(*value_of(output));
    return std::move(result_);
  }

 private:
  void read_opsets(const OrtGraph* graph) {
    const std::size_t count = ort_.get(ort_->Graph_GetNumOperatorSets, graph);
    std::vector<const char*> domains(count);
    std::vector<std::int64_t> versions(count);
    ort_.check(ort_->Graph_GetOperatorSets(graph, domains.data(), versions.data(), count));
    for (std::size_t i = 0; i < count; ++i)
      result_.module.info.opsets.push_back({domains[i], versions[i]});
  }

  /// The engine must leave alone a node of a user's domain, or one that another provider has.
  std::string domain_of(const OrtNode* node) const {
    const std::string domain = ort_.get(ort_->Node_GetDomain, node);
    const char* owner = ort_.get(ort_->Node_GetEpName, node);
    const bool is_taken =
        owner != nullptr && *owner != '\0' && std::string_view(owner) != provider_name;
    return !is_taken && (domain.empty() || domain == "ai.onnx" || domain == "com.microsoft")
               ? domain
               : "foreign";
  }

  void read_node(const OrtNode* original) {
    ir::Graph& graph = result_.module.graph();
    ir::Node& node =
        Builder::add_node(graph, {ort_.get(ort_->Node_GetOperatorType, original),
                                  domain_of(original), ort_.get(ort_->Node_GetName, original)});
    // The implicit inputs of an If or a Loop are dependencies like any other.
    for (const auto& inputs :
         {inputs_of(original),
          ort_.list(ort_->Node_GetNumImplicitInputs, ort_->Node_GetImplicitInputs, original)}) {
      for (const OrtValueInfo* input : inputs)
        Builder::set_input(node, node.inputs().size(), value_of(input));
    }
    for (const OrtValueInfo* output : outputs_of(original))
      Builder::add_output(node, value_of(output));
    for (const OrtOpAttr* attribute :
         ort_.list(ort_->Node_GetNumAttributes, ort_->Node_GetAttributes, original)) {
      Builder::add_attribute(
          node, {ort_.get(ort_->OpAttr_GetName, attribute), read_attribute(attribute)});
    }
    Builder::link(node, graph, nullptr);
  }

  ir::Attribute::Content read_attribute(const OrtOpAttr* attribute) const {
    switch (const OrtOpAttrType type = ort_.get(ort_->OpAttr_GetType, attribute)) {
      case ORT_OP_ATTR_INT: return elements<std::int64_t>(attribute, type).at(0);
      case ORT_OP_ATTR_FLOAT: return elements<float>(attribute, type).at(0);
      case ORT_OP_ATTR_INTS: return elements<std::int64_t>(attribute, type);
      case ORT_OP_ATTR_STRING: {
        const std::vector<char> text = elements<char>(attribute, type);
        return std::string(text.begin(), text.end());
      }
      case ORT_OP_ATTR_FLOATS: return elements<float>(attribute, type);
      case ORT_OP_ATTR_STRINGS: {
        const std::vector<char> text = elements<char>(attribute, type);  // Each ends in a zero.
        std::vector<std::string> texts;
        for (std::size_t at = 0; at < text.size(); at += texts.back().size() + 1)
          texts.emplace_back(&text[at]);
        return texts;
      }
      case ORT_OP_ATTR_TENSOR: {
        const std::shared_ptr<OrtValue> value(
            ort_.get(ort_->OpAttr_GetTensorAttributeAsOrtValue, attribute), ort_->ReleaseValue);
        return ir::StoredTensor{view_of(value.get(), value)};
      }
      default: return {};
    }
  }

  /// By its own shape, which a model's declarations may contradict. Nothing unless it is numeric.
  std::optional<Tensor> view_of(const OrtValue* value, std::shared_ptr<const void> owner) const {
    const std::shared_ptr<OrtTensorTypeAndShapeInfo> info(
        ort_.get(ort_->GetTensorTypeAndShape, value), ort_->ReleaseTensorTypeAndShapeInfo);
    const auto type = type_of(info.get());
    if (!type) return std::nullopt;
    return Tensor::view(*type, shape_of(info.get()), ort_.get(ort_->GetTensorData, value),
                        std::move(owner));
  }

  std::optional<ElementType> type_of(const OrtTensorTypeAndShapeInfo* tensor) const {
    return element_type_from_onnx(from_ort_type(ort_.get(ort_->GetTensorElementType, tensor)));
  }

  template <typename T>
  std::vector<T> elements(const OrtOpAttr* attribute, OrtOpAttrType type) const {
    // Asked with no room, it fails and gives the size.
    std::size_t bytes = 0;
    ort_->ReleaseStatus(ort_->ReadOpAttr(attribute, type, nullptr, 0, &bytes));
    std::vector<T> result(bytes / sizeof(T));
    if (bytes > 0) ort_.check(ort_->ReadOpAttr(attribute, type, result.data(), bytes, &bytes));
    return result;
  }

  std::vector<const OrtValueInfo*> inputs_of(const OrtNode* node) const {
    return ort_.list(ort_->Node_GetNumInputs, ort_->Node_GetInputs, node);
  }

  std::vector<const OrtValueInfo*> outputs_of(const OrtNode* node) const {
    return ort_.list(ort_->Node_GetNumOutputs, ort_->Node_GetOutputs, node);
  }

  ir::Value* value_of(const OrtValueInfo* original) {
    if (original == nullptr) return nullptr;
    const std::string name = ort_.get(ort_->GetValueInfoName, original);
    ir::Value*& value = values_[name];
    if (value == nullptr) {
      value = &Builder::add_value(result_.module.graph(), name);
      read_facts(original, *value);
    }
    return value;
  }

  void read_facts(const OrtValueInfo* original, ir::Value& value) const {
    // A value whose type is not known makes this call fail.
    const OrtTypeInfo* info = nullptr;
    ort_->ReleaseStatus(ort_->GetValueInfoTypeInfo(original, &info));
    const OrtTensorTypeAndShapeInfo* tensor =
        info != nullptr ? ort_.get(ort_->CastTypeInfoToTensorInfo, info) : nullptr;
    if (tensor == nullptr) return;
    ir::Facts facts{type_of(tensor)};
    if (facts.type && ort_.get(ort_->ValueInfo_IsConstantInitializer, original)) {
      return read_weight(original, *facts.type, value);
    }
    if (ort_->TensorTypeAndShape_HasShape(tensor)) {
      facts.shape.emplace();
      for (const std::int64_t size : shape_of(tensor))
        facts.shape->push_back(size < 0 ? ir::Dim() : size);
    }
    Builder::set_facts(value, std::move(facts));
  }

  Shape shape_of(const OrtTensorTypeAndShapeInfo* tensor) const {
    return ort_.list(ort_->GetDimensionsCount, ort_->GetDimensions, tensor);
  }

  void read_weight(const OrtValueInfo* original, ElementType type, ir::Value& value) const {
    using enum ElementType;
    const auto tensor = view_of(ort_.get(ort_->ValueInfo_GetInitializerValue, original), nullptr);
    const bool suits_layers =
        (type == float32 || type == uint8 || type == int8 || type == int32 || type == int64) &&
        tensor && tensor->size() > 0;
    if (weights_ == Weights::of_layers && !suits_layers) return;
    Builder::set_initializer(value, {.dense = tensor});
    Builder::seed_facts(value);
  }

  Ort ort_;
  Weights weights_;
  ReadGraph result_;
  std::unordered_map<std::string, ir::Value*> values_;
};

}  // namespace

ReadGraph read_graph(Ort ort, const OrtGraph* graph, Weights weights, const OrtNode* fused_node) {
  return Reader(ort, weights).read(graph, fused_node);
}

}  // namespace ferry::provider
