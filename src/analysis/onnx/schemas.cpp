#include <onnx/defs/schema.h>
#include <onnx/defs/shape_inference.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <deque>
#include <limits>

#include "analysis/onnx/standard.h"
#include "base/error.h"
#include "base/tensor.h"
#include "ir/onnx/encode.h"

namespace ferry::analysis {
namespace {

using onnx::OpSchema;

const OpSchema* schema_of(const Node& node) {
  if (!node.is_standard() && node.domain() != onnx::AI_ONNX_ML_DOMAIN) return nullptr;
  const std::int64_t version = node.graph().module().opset(node.domain());
  if (version <= 0 || version > std::numeric_limits<int>::max()) return nullptr;
  const OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op(), static_cast<int>(version),
                                                          node.is_standard() ? "" : node.domain());
  return schema && !schema->Deprecated() ? schema : nullptr;
}

void check_list(const Node& node, std::string_view what, const std::vector<Value*>& values,
                const std::vector<OpSchema::FormalParameter>& formals, int least, int most) {
  if (std::ssize(values) < least || std::ssize(values) > most) {
    const bool is_short = std::ssize(values) < least;
    refuse("{} has {} {}s, expected at {} {}", describe(node), values.size(), what,
           is_short ? "least" : "most", is_short ? least : most);
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto& formal = formals[std::min(i, formals.size() - 1)];
    // Unused results of a list may be left out, and exporters write Resize's `roi` so at opset 11.
    const bool may_be_absent = formal.GetOption() == OpSchema::Optional ||
                               (formal.GetOption() == OpSchema::Variadic && what == "output") ||
                               (node.is("Resize") && i > 0);
    if (!values[i] && !may_be_absent) {
      refuse("{} is missing its {} {}", describe(node), what, formal.GetName());
    }
  }
}

/// Shows one node to an inference function. A symbolic size is named by its place in `symbols_`.
class NodeContext : public onnx::InferenceContext {
 public:
  NodeContext(const Node& node, const OpSchema& schema)
      : node_(node),
        schema_(schema),
        inputs_(node.inputs().size()),
        outputs_(node.outputs().size()) {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (const Value* input = node.input(i)) show(input->facts(), inputs_[i]);
    }
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    const Attribute* attribute = node_.attribute(name);
    if (!attribute) {  // Some inference functions, such as STFT's, get their own default wrong.
      const auto formal = schema_.attributes().find(name);
      const bool has_default =
          formal != schema_.attributes().end() && formal->second.default_value.has_type();
      return has_default ? &formal->second.default_value : nullptr;
    }
    onnx::AttributeProto& proto = attributes_.emplace_back();
    return proto.ParseFromString(encode_attribute(*attribute).flatten()) ? &proto : nullptr;
  }

  const onnx::TensorProto* getInputData(std::size_t index) const override {
    const Tensor* tensor = node_.constant_input(index);
    if (!tensor || tensor->size() > 4096) return nullptr;
    // Most inference functions read element 0 unchecked. Only reductions accept an empty list.
    if (tensor->size() == 0 && !node_.op().starts_with("Reduce")) return nullptr;
    onnx::TensorProto& proto = tensors_.emplace_back();
    return proto.ParseFromString(encode_tensor({.dense = *tensor}, "").flatten()) ? &proto
                                                                                  : nullptr;
  }

  std::size_t getNumInputs() const override { return inputs_.size(); }
  const onnx::TypeProto* getInputType(std::size_t index) const override {
    return node_.input(index) ? &inputs_[index] : nullptr;
  }
  std::size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(std::size_t index) override { return &outputs_.at(index); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string&) override {
    return nullptr;
  }
  const onnx::SparseTensorProto* getInputSparseData(std::size_t) const override { return nullptr; }
  const onnx::TensorShapeProto* getSymbolicInput(std::size_t) const override { return nullptr; }

  Facts result(std::size_t index, bool with_shape) const {
    const auto& tensor = outputs_[index].tensor_type();
    Facts facts{element_type_from_onnx(tensor.elem_type())};
    if (!with_shape || !tensor.has_shape()) return facts;
    facts.shape.emplace();
    for (const auto& axis : tensor.shape().dim()) {
      const std::string& name = axis.dim_param();
      std::size_t place = symbols_.size();
      std::from_chars(name.data(), name.data() + name.size(), place);
      facts.shape->push_back(axis.has_dim_value()      ? Dim(axis.dim_value())
                             : place < symbols_.size() ? symbols_[place]
                                                       : Dim());
    }
    return facts;
  }

 private:
  void show(const Facts& facts, onnx::TypeProto& type) {
    auto& tensor = *type.mutable_tensor_type();
    tensor.set_elem_type(static_cast<int>(*facts.type));
    if (!facts.shape) return;
    auto& shape = *tensor.mutable_shape();
    for (const Dim& dim : *facts.shape) {
      if (dim.is_number()) {
        shape.add_dim()->set_dim_value(*dim.number());
        continue;
      }
      const auto place = std::ranges::find(symbols_, dim) - symbols_.begin();
      if (place == std::ssize(symbols_)) symbols_.push_back(dim);
      shape.add_dim()->set_dim_param(std::to_string(place));
    }
  }

  const Node& node_;
  const OpSchema& schema_;
  std::vector<onnx::TypeProto> inputs_, outputs_;
  Dims symbols_;
  mutable std::deque<onnx::AttributeProto> attributes_;
  mutable std::deque<onnx::TensorProto> tensors_;
};

/// Inference functions and runtimes divide by these, or index with them, unchecked.
void check_numbers(const Node& node) {
  struct Limits {
    std::string_view attribute;
    std::int64_t least, most;
  };
  constexpr std::int64_t huge = 1 << 30;
  static constexpr auto all = std::to_array<Limits>({
      {"axis", -huge, huge},
      {"batch_dims", 0, huge},
      {"blocksize", 1, huge},
      {"group", 1, huge},
      {"kernel_shape", 1, huge},
      {"kv_num_heads", 1, huge},
      {"q_num_heads", 1, huge},
      {"strides", 1, huge},
  });
  for (const Limits& limits : all) {
    const auto* one = node.get<std::int64_t>(limits.attribute);
    for (const std::int64_t number : one ? Ints{*one} : node.get_ints(limits.attribute)) {
      if (number >= limits.least && number <= limits.most) continue;
      refuse("{} has {} for its {}, expected {} to {}", describe(node), number, limits.attribute,
             limits.least, limits.most);
    }
  }
  const std::int64_t count = std::ssize(node.outputs());
  if (node.is("Split") && node.get_int("num_outputs", count) != count) {
    refuse("{} has {} outputs, which disagrees with its num_outputs", describe(node), count);
  }
}

bool may_be_training(const Node& dropout) {
  const Value* mode = dropout.input(2);
  return mode && mode->integers() != Ints{0};
}

}  // namespace

bool has_schema(const Node& node) { return schema_of(node) != nullptr; }

bool is_deterministic(const Node& node) {
  if (!has_schema(node) || node.op().starts_with("Random") || node.is("Multinomial") ||
      node.is("Bernoulli") || (node.is("Dropout") && may_be_training(node))) {
    return false;
  }
  return std::ranges::all_of(node.subgraphs(), [](const Graph* nested) {
    return std::ranges::all_of(nested->nodes(),
                               [](const Node* inner) { return is_deterministic(*inner); });
  });
}

void check_against_schema(const Node& node) {
  const OpSchema* schema = schema_of(node);
  if (!schema) return;
  check_list(node, "input", node.inputs(), schema->inputs(), schema->min_input(),
             schema->max_input());
  check_list(node, "output", node.outputs(), schema->outputs(), schema->min_output(),
             schema->max_output());
  check_numbers(node);
  for (const auto& [name, formal] : schema->attributes()) {
    if (formal.required && !node.attribute(name)) {
      refuse("{} is missing its attribute {}", describe(node), name);
    }
    if (formal.type == onnx::AttributeProto::GRAPH && !node.get<Graph*>(name)) {
      refuse("the attribute {} of {} is not a graph", name, describe(node));
    }
  }
}

std::optional<std::vector<bool>> inputs_that_may_be_half(const Node& node) {
  const OpSchema* schema = schema_of(node);
  if (!schema) return std::nullopt;
  const auto is_float32 = [](const Value* value) {
    return value && value->type() == ElementType::float32;
  };
  const auto formal = [](const auto& formals, std::size_t i) -> const auto& {
    return formals[std::min(i, formals.size() - 1)];
  };
  const auto is_half = [](onnx::DataType type) { return *type == "tensor(float16)"; };
  std::vector<bool> flags;
  std::vector<std::string> parameters;  // Such as "T": those that stand for float16 now.
  for (const Value* input : node.inputs()) {
    const auto& wanted = formal(schema->inputs(), flags.size());
    flags.push_back(is_float32(input) && std::ranges::any_of(wanted.GetTypes(), is_half));
    if (flags.back()) parameters.push_back(wanted.GetTypeStr());
  }
  for (std::size_t i = 0; i < node.outputs().size(); ++i) {
    const std::string& parameter = formal(schema->outputs(), i).GetTypeStr();
    if (is_float32(node.output(i)) && std::ranges::count(parameters, parameter) == 0) {
      return std::nullopt;
    }
  }
  return parameters.empty() ? std::nullopt : std::optional(flags);
}

std::vector<Facts> infer_by_schema(const Node& node) {
  std::vector<Facts> facts(node.outputs().size());
  const OpSchema* schema = schema_of(node);
  const auto is_untyped = [](const Value* input) { return input && !input->type(); };
  if (!schema || !node.subgraphs().empty() || std::ranges::any_of(node.inputs(), is_untyped)) {
    return facts;
  }
  NodeContext context(node, *schema);
  bool is_complete = true;
  try {
    schema->GetTypeAndShapeInferenceFunction()(context);
  } catch (const std::exception&) {
    is_complete = false;  // The node may lie in a branch that is never taken.
  }
  for (std::size_t i = 0; i < facts.size(); ++i) facts[i] = context.result(i, is_complete);
  return facts;
}

}  // namespace ferry::analysis
