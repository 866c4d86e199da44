#include "model_file/ort_format.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <unordered_map>

#include "base/tensor.h"
#include "model_file/flatbuffer.h"
#include "model_file/int8_survey.h"
#include "model_file/wire_origins.h"

namespace ferry {
namespace {

constexpr int most_graph_levels = 16;

// The places of the fields in ort.fbs. A union takes two: its kind, and then its value.
// clang-format off
struct SessionField { enum { model = 1 }; };
struct ModelField { enum { ir_version = 0, opsets = 1, graph = 7, metadata = 9 }; };
struct OpsetField { enum { domain = 0, version = 1 }; };
struct EntryField { enum { key = 0, value = 1 }; };
struct GraphField { enum { initializers = 0, values = 1, nodes = 2, inputs = 5, outputs = 6 }; };
struct NodeField { enum { domain = 2, since = 3, op = 5, inputs = 8, outputs = 9, attributes = 10 }; };
struct AttributeField { enum { name = 0, type = 2, real = 3, graph = 7 }; };
struct TensorField { enum { name = 0, dims = 2, type = 3, raw = 4 }; };
struct ValueField { enum { name = 0, type = 2 }; };
struct TypeField { enum { kind = 1, value = 2 }; };
struct TensorTypeField { enum { element_type = 0, shape = 1 }; };
struct ShapeField { enum { axes = 0 }; };
struct AxisField { enum { value = 0 }; };
struct SizeField { enum { kind = 0, size = 1, name = 2 }; };
// clang-format on

constexpr int tensor_kind = 1;
constexpr int fixed_size_kind = 1;

/// Nothing, if the value is not a numeric tensor.
std::optional<TensorInfo> read_tensor_info(const FlatTable& value) {
  const FlatTable any_type = value.table(ValueField::type);
  if (any_type.number<std::uint8_t>(TypeField::kind) != tensor_kind) return std::nullopt;
  const FlatTable tensor = any_type.table(TypeField::value);
  const auto type = element_type_from_onnx(tensor.number<int>(TensorTypeField::element_type));
  if (!type) return std::nullopt;
  TensorInfo info{std::string(value.text(ValueField::name)), *type};
  const FlatTable shape = tensor.table(TensorTypeField::shape);
  if (shape) info.shape.emplace();
  for (const FlatTable& axis : shape.tables(ShapeField::axes)) {
    const FlatTable size = axis.table(AxisField::value);
    const auto number = size.number<std::int64_t>(SizeField::size);
    const bool is_fixed = size.number<std::uint8_t>(SizeField::kind) == fixed_size_kind;
    info.shape->push_back(is_fixed && number >= 0 ? number : -1);
    info.axis_names.emplace_back(size.text(SizeField::name));
  }
  return info;
}

using NodeVisitor = std::function<void(const FlatTable& node, int level)>;

void visit_nodes(const FlatTable& graph, const NodeVisitor& visit, int level = 0) {
  if (level > most_graph_levels) {
    refuse("has graphs nested more than {} deep, which is the limit", most_graph_levels);
  }
  for (const FlatTable& node : graph.tables(GraphField::nodes)) {
    visit(node, level);
    for (const FlatTable& attribute : node.tables(NodeField::attributes)) {
      const FlatTable subgraph = attribute.table(AttributeField::graph);
      if (subgraph) visit_nodes(subgraph, visit, level + 1);
    }
  }
}

std::string op_of(const FlatTable& node) {
  const std::string_view domain = node.text(NodeField::domain);
  return fmt::format("{}{}{}", domain, domain.empty() ? "" : "::", node.text(NodeField::op));
}

/// Where each value of the main graph comes from.
class Origins {
 public:
  explicit Origins(const FlatTable& graph) {
    for (const FlatTable& node : graph.tables(GraphField::nodes)) {
      for (const std::string_view name : node.texts(NodeField::outputs)) nodes_.emplace(name, node);
    }
    for (const FlatTable& tensor : graph.tables(GraphField::initializers)) {
      initializers_.emplace(tensor.text(TensorField::name), tensor);
    }
  }

  bool is_initializer(std::string_view value) const { return initializers_.contains(value); }

  ValueOrigin operator()(const std::string& value) const {
    constexpr int real_type = 1;
    if (is_initializer(value)) {
      const FlatTable& tensor = initializers_.at(value);
      return {.constant = small_constant(tensor.number<int>(TensorField::type),
                                         tensor.numbers<std::int64_t>(TensorField::dims),
                                         as_bytes(tensor.text(TensorField::raw)))};
    }
    if (!nodes_.contains(value)) return {};
    const FlatTable& node = nodes_.at(value);
    ValueOrigin origin{op_of(node)};
    if (origin.op == "If") return {.op = "Loop"};  // Its branches are not followed.
    if (node.texts(NodeField::outputs).front() != value && origin.op != "Split") return {};
    for (const std::string_view name : node.texts(NodeField::inputs))
      origin.inputs.emplace_back(name);
    for (const FlatTable& attribute : node.tables(NodeField::attributes)) {
      if (attribute.number<int>(AttributeField::type) != real_type) continue;
      origin.attributes.emplace(attribute.text(AttributeField::name),
                                attribute.number<float>(AttributeField::real));
    }
    return origin;
  }

 private:
  std::unordered_map<std::string_view, FlatTable> nodes_, initializers_;
};

void read_graph(const FlatTable& graph, ModelHeader& header) {
  std::unordered_map<std::string_view, FlatTable> values;
  for (const FlatTable& value : graph.tables(GraphField::values)) {
    values.emplace(value.text(ValueField::name), value);
  }
  const auto info_of = [&](std::string_view name) {
    const auto found = values.find(name);
    return found == values.end() ? std::nullopt : read_tensor_info(found->second);
  };
  visit_nodes(graph,
              [&](const FlatTable& node, int /*level*/) { ++header.operators[op_of(node)]; });
  const Origins origins(graph);

  for (const std::string_view name : graph.texts(GraphField::inputs)) {
    const bool has_default = origins.is_initializer(name);
    if (auto info = info_of(name)) {
      (has_default ? header.optional_inputs : header.inputs).push_back(std::move(*info));
    } else if (!has_default) {
      header.non_numeric_inputs.emplace_back(name);
    }
  }
  for (const std::string_view name : graph.texts(GraphField::outputs)) {
    if (auto info = info_of(name)) {
      header.ranges[info->name] = prove_range(info->name, std::cref(origins));
      header.outputs.push_back(std::move(*info));
    } else {
      header.non_numeric_outputs.emplace_back(name);
    }
  }
}

}  // namespace

bool is_ort_format(Bytes bytes) {
  return bytes.size() >= 8 && as_text(bytes).substr(4, 4) == "ORTM";
}

ModelHeader parse_ort_header(Bytes bytes, const std::string& name) {
  return about(name, [&] {
    FlatBuffer buffer(bytes);
    const FlatTable model = FlatTable::root_of(buffer).table(SessionField::model);
    ModelHeader header{name, model.number<std::int64_t>(ModelField::ir_version)};
    for (const FlatTable& opset : model.tables(ModelField::opsets)) {
      header.opsets.emplace(opset.text(OpsetField::domain),
                            opset.number<std::int64_t>(OpsetField::version));
    }
    for (const FlatTable& entry : model.tables(ModelField::metadata)) {
      header.metadata.emplace(entry.text(EntryField::key), entry.text(EntryField::value));
    }
    read_graph(model.table(ModelField::graph), header);
    return header;
  });
}

bool ort_model_has_wide_int8(Bytes bytes) {
  FlatBuffer buffer(bytes);
  const FlatTable model = FlatTable::root_of(buffer).table(SessionField::model);
  const auto is_wide = [](const FlatTable& tensor) {
    return tensor.number<int>(TensorField::type) == static_cast<int>(ElementType::int8) &&
           has_wide_elements(as_bytes(tensor.text(TensorField::raw)));
  };
  return std::ranges::any_of(model.table(ModelField::graph).tables(GraphField::initializers),
                             is_wide);
}

OperatorVersions operators_of_ort_model(Bytes bytes) {
  FlatBuffer buffer(bytes);
  const FlatTable model = FlatTable::root_of(buffer).table(SessionField::model);
  OperatorVersions operators;
  visit_nodes(model.table(ModelField::graph), [&](const FlatTable& node, int) {
    const std::string domain(node.text(NodeField::domain));
    operators[{domain.empty() ? "ai.onnx" : domain, node.number<int>(NodeField::since)}].emplace(
        node.text(NodeField::op));
  });
  return operators;
}

}  // namespace ferry
