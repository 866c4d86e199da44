#include "backends/ort/plugin/graph_reader.h"

#include <string_view>
#include <unordered_map>

namespace ferry::provider {
namespace {

class Reader {
 public:
  explicit Reader(Ort ort) : ort_(ort) {}

  ReadGraph read(const OrtGraph* graph, const OrtNode* fused_node) && {
    // ONNX Runtime lists nodes in topological order.
    result_.nodes = ort_.list(ort_->Graph_GetNumNodes, ort_->Graph_GetNodes, graph);
    for (const OrtNode* node : result_.nodes) result_.graph.nodes.push_back(read_node(node));
    if (fused_node != nullptr) {
      result_.graph.inputs = inputs_of(fused_node);
      result_.graph.outputs = outputs_of(fused_node);
    } else {
      result_.graph.outputs =
          ids_of(ort_.list(ort_->Graph_GetNumOutputs, ort_->Graph_GetOutputs, graph));
    }
    return std::move(result_);
  }

 private:
  cpu::Node read_node(const OrtNode* original) {
    cpu::Node node{.name = ort_.get(ort_->Node_GetName, original),
                   .inputs = inputs_of(original),
                   .outputs = outputs_of(original)};
    // What an If or a Loop reads from outside orders it like any input.
    const auto implicit =
        ort_.list(ort_->Node_GetNumImplicitInputs, ort_->Node_GetImplicitInputs, original);
    for (const OrtValueInfo* value : implicit) node.inputs.push_back(id_of(value));

    const std::string_view domain = ort_.get(ort_->Node_GetDomain, original);
    const char* owner = ort_.get(ort_->Node_GetEpName, original);
    const bool taken =
        owner != nullptr && *owner != '\0' && std::string_view(owner) != provider_name;
    if (taken) return node;

    if (!domain.empty() && domain != "ai.onnx") {
      if (domain != "com.microsoft") return node;
      node.op.append(domain).append(".");
    }
    node.op += ort_.get(ort_->Node_GetOperatorType, original);
    for (const OrtOpAttr* attribute :
         ort_.list(ort_->Node_GetNumAttributes, ort_->Node_GetAttributes, original)) {
      if (std::optional<cpu::Attribute> value = read_attribute(attribute)) {
        node.attributes.emplace(ort_.get(ort_->OpAttr_GetName, attribute), *std::move(value));
      }
    }
    return node;
  }

  std::optional<cpu::Attribute> read_attribute(const OrtOpAttr* attribute) const {
    switch (const OrtOpAttrType type = ort_.get(ort_->OpAttr_GetType, attribute)) {
      case ORT_OP_ATTR_INT: return elements<std::int64_t>(attribute, type).at(0);
      case ORT_OP_ATTR_FLOAT: return elements<float>(attribute, type).at(0);
      case ORT_OP_ATTR_INTS: return elements<std::int64_t>(attribute, type);
      case ORT_OP_ATTR_STRING: {
        const std::vector<char> text = elements<char>(attribute, type);
        return std::string(text.begin(), text.end());
      }
      default: return std::nullopt;
    }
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

  std::vector<cpu::ValueId> inputs_of(const OrtNode* node) {
    return ids_of(ort_.list(ort_->Node_GetNumInputs, ort_->Node_GetInputs, node));
  }

  std::vector<cpu::ValueId> outputs_of(const OrtNode* node) {
    return ids_of(ort_.list(ort_->Node_GetNumOutputs, ort_->Node_GetOutputs, node));
  }

  std::vector<cpu::ValueId> ids_of(const std::vector<const OrtValueInfo*>& values) {
    std::vector<cpu::ValueId> ids;
    ids.reserve(values.size());
    for (const OrtValueInfo* value : values) ids.push_back(id_of(value));
    return ids;
  }

  cpu::ValueId id_of(const OrtValueInfo* value) {
    if (value == nullptr) return cpu::no_value;
    const std::string name = ort_.get(ort_->GetValueInfoName, value);
    const auto [entry, added] = ids_.emplace(name, result_.graph.values.size());
    if (added) result_.graph.values.push_back(read_value(value, name));
    return entry->second;
  }

  cpu::Value read_value(const OrtValueInfo* original, const std::string& name) const {
    cpu::Value value{.name = name};
    // A value whose type is not known makes this call fail.
    const OrtTypeInfo* type = nullptr;
    ort_->ReleaseStatus(ort_->GetValueInfoTypeInfo(original, &type));
    const OrtTensorTypeAndShapeInfo* tensor =
        type != nullptr ? ort_.get(ort_->CastTypeInfoToTensorInfo, type) : nullptr;
    if (tensor == nullptr) return value;
    describe(tensor, value);

    if (value.type != cpu::Value::Type::other &&
        ort_.get(ort_->ValueInfo_IsConstantInitializer, original)) {
      const OrtValue* weight = ort_.get(ort_->ValueInfo_GetInitializerValue, original);
      // The weight's own shape, which a model's declarations may contradict.
      OrtTensorTypeAndShapeInfo* actual = ort_.get(ort_->GetTensorTypeAndShape, weight);
      describe(actual, value);
      ort_->ReleaseTensorTypeAndShapeInfo(actual);
      value.constant = ort_.get(ort_->GetTensorData, weight);
      // An empty weight has no data, and must not pass for an input.
      if (value.constant == nullptr) value.type = cpu::Value::Type::other;
    }
    return value;
  }

  void describe(const OrtTensorTypeAndShapeInfo* tensor, cpu::Value& value) const {
    switch (ort_.get(ort_->GetTensorElementType, tensor)) {
      case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: value.type = cpu::Value::Type::float32; break;
      case ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8: value.type = cpu::Value::Type::uint8; break;
      case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8: value.type = cpu::Value::Type::int8; break;
      case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32: value.type = cpu::Value::Type::int32; break;
      case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: value.type = cpu::Value::Type::int64; break;
      default: value.type = cpu::Value::Type::other;
    }
    if (ort_->TensorTypeAndShape_HasShape(tensor)) {
      value.shape = ort_.list(ort_->GetDimensionsCount, ort_->GetDimensions, tensor);
    }
  }

  Ort ort_;
  ReadGraph result_;
  std::unordered_map<std::string, cpu::ValueId> ids_;
};

}  // namespace

ReadGraph read_graph(Ort ort, const OrtGraph* graph, const OrtNode* fused_node) {
  return Reader(ort).read(graph, fused_node);
}

}  // namespace ferry::provider
