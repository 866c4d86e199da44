#include "ir/ort_format/reader.h"

#include <cstring>
#include <unordered_map>

#include "base/tensor.h"
#include "ir/builder.h"
#include "ir/onnx/decode.h"
#include "ir/ort_format/flatbuffer.h"

namespace ferry::ir {
namespace {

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

constexpr int real_type = 1;

Declaration read_declaration(const FlatTable& value) {
  const FlatTable any_type = value.table(ValueField::type);
  if (any_type.number<std::uint8_t>(TypeField::kind) != tensor_kind) return {};
  const FlatTable tensor = any_type.table(TypeField::value);
  Declaration declared{tensor.number<int>(TensorTypeField::element_type)};
  const FlatTable shape = tensor.table(TensorTypeField::shape);
  if (shape) declared.shape.emplace();
  for (const FlatTable& axis : shape.tables(ShapeField::axes)) {
    const FlatTable size = axis.table(AxisField::value);
    const bool is_fixed = size.number<std::uint8_t>(SizeField::kind) == fixed_size_kind;
    declared.shape->push_back(
        {is_fixed ? std::optional(size.number<std::int64_t>(SizeField::size)) : std::nullopt,
         std::string(size.text(SizeField::name))});
  }
  return declared;
}

StoredTensor read_tensor(const FlatTable& table) {
  constexpr std::size_t most_copied_bytes = 1 << 16;
  StoredTensor tensor{.onnx_type = table.number<int>(TensorField::type),
                      .shape = table.numbers<std::int64_t>(TensorField::dims)};
  const std::optional<ElementType> type = element_type_from_onnx(tensor.onnx_type);
  const std::string_view raw = table.text(TensorField::raw);
  if (!type || raw.empty() || raw.size() != byte_size_of(*type, tensor.shape)) return tensor;
  if (type == ElementType::int8) {
    tensor.dense = Tensor::view(*type, tensor.shape, raw.data());
  } else if (raw.size() <= most_copied_bytes) {
    std::memcpy(tensor.dense.emplace(*type, tensor.shape).data(), raw.data(), raw.size());
  }
  return tensor;
}

void check_nesting(int level) {
  if (level > most_nesting)
    refuse("has graphs nested more than {} deep, which is the limit", most_nesting);
}

class GraphReader {
 public:
  GraphReader(Graph& graph, const GraphReader* outer)
      : graph_(graph), outer_(outer), level_(outer ? outer->level_ + 1 : 0) {
    check_nesting(level_);
  }

  void read(const FlatTable& table) {
    for (const std::string_view name : table.texts(GraphField::inputs))
      Builder::add_input(define(name));
    for (const FlatTable& tensor : table.tables(GraphField::initializers)) {
      Builder::set_initializer(define(tensor.text(TensorField::name)), read_tensor(tensor));
    }
    const std::vector<FlatTable> tables = table.tables(GraphField::nodes);
    std::vector<Node*> nodes;
    nodes.reserve(tables.size());
    for (const FlatTable& node : tables) nodes.push_back(&define_node(node));
    for (std::size_t i = 0; i < nodes.size(); ++i) connect_node(tables[i], *nodes[i]);
    link_in_order(graph_, nodes);
    for (const std::string_view name : table.texts(GraphField::outputs))
      Builder::add_output(define(name));
    for (const FlatTable& value : table.tables(GraphField::values)) {
      const auto found = values_.find(value.text(ValueField::name));
      if (found != values_.end()) Builder::declare(*found->second, read_declaration(value));
    }
  }

 private:
  Value& define(std::string_view name) {
    Value*& value = values_[name];
    return *(value = value ? value : &Builder::add_value(graph_, name));
  }

  Value* find(std::string_view name) const {
    const auto found = values_.find(name);
    if (found != values_.end()) return found->second;
    return outer_ ? outer_->find(name) : nullptr;
  }

  Node& define_node(const FlatTable& table) {
    Node& node = Builder::add_node(graph_, {std::string(table.text(NodeField::op)),
                                            std::string(table.text(NodeField::domain))});
    for (const std::string_view name : table.texts(NodeField::outputs)) {
      Builder::add_output(node, name.empty() ? nullptr : &define(name));
    }
    return node;
  }

  void connect_node(const FlatTable& table, Node& node) const {
    for (const std::string_view name : table.texts(NodeField::inputs)) {
      Builder::set_input(node, node.inputs().size(), find(name));
    }
    for (const FlatTable& attribute : table.tables(NodeField::attributes)) {
      const std::string name(attribute.text(AttributeField::name));
      if (const FlatTable body = attribute.table(AttributeField::graph)) {
        Graph& nested = Builder::add_graph(node);
        GraphReader(nested, this).read(body);
        Builder::add_attribute(node, {name, &nested});
      } else if (attribute.number<int>(AttributeField::type) == real_type) {
        Builder::add_attribute(node, {name, attribute.number<float>(AttributeField::real)});
      }
    }
  }

  Graph& graph_;
  const GraphReader* outer_;
  int level_;
  std::unordered_map<std::string_view, Value*> values_;
};

void list_operators(const FlatTable& graph, int level, OperatorVersions& operators) {
  check_nesting(level);
  for (const FlatTable& node : graph.tables(GraphField::nodes)) {
    const std::string domain(node.text(NodeField::domain));
    operators[{domain.empty() ? "ai.onnx" : domain, node.number<int>(NodeField::since)}].emplace(
        node.text(NodeField::op));
    for (const FlatTable& attribute : node.tables(NodeField::attributes)) {
      const FlatTable body = attribute.table(AttributeField::graph);
      if (body) list_operators(body, level + 1, operators);
    }
  }
}

}  // namespace

bool is_ort_format(Bytes bytes) {
  return bytes.size() >= 8 && as_text(bytes).substr(4, 4) == "ORTM";
}

Module read_ort_outline(Bytes bytes, const std::string& name) {
  return about(name, [&] {
    FlatBuffer buffer(bytes);
    const FlatTable model = FlatTable::root_of(buffer).table(SessionField::model);
    Module module;
    module.info.ir_version = model.number<std::int64_t>(ModelField::ir_version);
    for (const FlatTable& opset : model.tables(ModelField::opsets)) {
      module.info.opsets.push_back({std::string(opset.text(OpsetField::domain)),
                                    opset.number<std::int64_t>(OpsetField::version)});
    }
    for (const FlatTable& entry : model.tables(ModelField::metadata)) {
      module.info.metadata.emplace_back(entry.text(EntryField::key), entry.text(EntryField::value));
    }
    GraphReader(module.graph(), nullptr).read(model.table(ModelField::graph));
    return module;
  });
}

OperatorVersions operators_of_ort_model(Bytes bytes) {
  FlatBuffer buffer(bytes);
  OperatorVersions operators;
  list_operators(FlatTable::root_of(buffer).table(SessionField::model).table(ModelField::graph), 0,
                 operators);
  return operators;
}

}  // namespace ferry::ir
