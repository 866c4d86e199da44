#include "ir/onnx/encode.h"

#include <algorithm>

#include "ir/onnx/fields.h"

namespace ferry::ir {
namespace {

Message encode_entry(std::string_view key, std::string_view value) {
  return std::move(Message().text(field::entry::key, key).text(field::entry::value, value));
}

Message encode_declaration(std::string_view name, const std::optional<Declaration>& declared) {
  Message message;
  message.text(field::value_info::name, name);
  if (!declared) return message;
  Message type;
  if (declared->onnx_type != 0) {
    Message tensor;
    tensor.integer(field::tensor_type::element, declared->onnx_type);
    if (declared->shape) {
      Message shape;
      for (const DeclaredAxis& axis : *declared->shape) {
        Message one(axis.rest);
        if (axis.size) {
          one.integer(field::axis::size, *axis.size);
        } else {
          one.text_if_any(field::axis::name, axis.name);
        }
        shape.nest(field::shape::axis, one);
      }
      tensor.nest(field::tensor_type::shape, shape);
    }
    type.nest(field::type::tensor, tensor);
  }
  type.append(declared->type_rest);
  if (type.size() > 0) message.nest(field::value_info::type, type);
  message.append(declared->rest);
  return message;
}

/// A sparse tensor goes by the name of its values.
Message encode_sparse(const StoredTensor& tensor, std::string_view name) {
  Message values(without_field(as_text(field_of(as_bytes(tensor.rest), field::sparse::values)),
                               field::tensor::name));
  values.text_if_any(field::tensor::name, name);
  Message message;
  message.nest(field::sparse::values, values);
  message.append(without_field(tensor.rest, field::sparse::values));
  return message;
}

// In each message `rest` comes before any name, since it may hold an empty one and the last wins.
class Encoder {
 public:
  Encoder(std::vector<std::string> names, Placer place)
      : names_(std::move(names)), place_(std::move(place)) {}

  bool has_constant_initializer() const { return has_constant_initializer_; }

  Message encode(const Graph& graph) {
    namespace number = field::graph;
    Message message(graph.rest());
    const std::vector<Node*> nodes = graph.nodes();
    for (const Node* node : nodes) message.nest(number::node, encode(*node));
    message.text_if_any(number::name, graph.name());
    const std::vector<Value*> initializers = graph.initializers();
    for (const Value* value : initializers) {
      const StoredTensor& tensor = *value->initializer();
      has_constant_initializer_ |= !value->is_input();
      message.nest(tensor.is_sparse ? number::sparse_initializer : number::initializer,
                   encode_tensor(tensor, name_of(value), place_));
    }
    for (const Value* value : graph.inputs()) {
      message.nest(number::input, encode_declaration(name_of(value), value->declaration()));
    }
    for (const Value* value : graph.outputs()) {
      message.nest(number::output, encode_declaration(name_of(value), value->output_declaration()));
    }
    const auto declare = [&](const Value* value) {
      if (!value || !value->declaration() || value->is_input() || value->is_output()) return;
      message.nest(number::value_info, encode_declaration(name_of(value), value->declaration()));
    };
    std::ranges::for_each(initializers, declare);
    for (const Node* node : nodes) std::ranges::for_each(node->outputs(), declare);
    return message;
  }

  Message encode(const Attribute& attribute) {
    namespace number = field::attribute;
    Message message;
    message.text(number::name, attribute.name);
    const Attribute::Content& content = attribute.content;
    field::Number holder = 0;
    if (const auto* integer = std::get_if<std::int64_t>(&content)) {
      message.integer(holder = number::integer, *integer);
    } else if (const auto* real = std::get_if<float>(&content)) {
      message.real(holder = number::real, *real);
    } else if (const auto* text = std::get_if<std::string>(&content)) {
      message.text(holder = number::text, *text);
    } else if (const auto* tensor = std::get_if<StoredTensor>(&content)) {
      holder = tensor->is_sparse ? number::sparse_tensor : number::tensor;
      message.nest(holder, encode_tensor(*tensor, tensor->name, place_));
    } else if (const auto* graph = std::get_if<Graph*>(&content)) {
      message.nest(holder = number::graph, encode(**graph));
    } else if (const auto* integers = std::get_if<Ints>(&content)) {
      holder = number::integers;
      for (const std::int64_t each : *integers) message.integer(holder, each);
    } else if (const auto* reals = std::get_if<std::vector<float>>(&content)) {
      holder = number::reals;
      for (const float each : *reals) message.real(holder, each);
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&content)) {
      holder = number::texts;
      for (const std::string& each : *texts) message.text(holder, each);
    } else if (const auto* graphs = std::get_if<std::vector<Graph*>>(&content)) {
      holder = number::graphs;
      for (const Graph* each : *graphs) message.nest(holder, encode(*each));
    }
    if (holder == number::sparse_tensor) {
      message.integer(number::type, number::sparse_tensor_type);
    } else if (holder != 0) {
      message.integer(number::type, static_cast<std::int64_t>(holder - 1));
    }
    message.append(attribute.rest);
    return message;
  }

 private:
  std::string_view name_of(const Value* value) const {
    return value ? std::string_view(names_[value->id()]) : std::string_view();
  }

  Message encode(const Node& node) {
    namespace number = field::node;
    Message message(node.rest());
    for (const Value* value : node.inputs()) message.text(number::input, name_of(value));
    for (const Value* value : node.outputs()) message.text(number::output, name_of(value));
    message.text_if_any(number::name, node.name()).text(number::op, node.op());
    for (const Attribute& each : node.attributes()) message.nest(number::attribute, encode(each));
    message.text_if_any(number::domain, node.domain());
    message.text_if_any(number::overload, node.overload());
    return message;
  }

  std::vector<std::string> names_;
  Placer place_;
  bool has_constant_initializer_ = false;
};

}  // namespace

Message encode_tensor(const StoredTensor& tensor, std::string_view name, const Placer& place) {
  namespace number = field::tensor;
  if (tensor.is_sparse) return encode_sparse(tensor, name);
  if (!tensor.unread.empty()) {
    return std::move(Message(as_text(tensor.unread)).text_if_any(number::name, name));
  }
  const std::optional<Tensor>& dense = tensor.dense;
  Message message(tensor.rest);
  for (const std::int64_t size : dense ? dense->shape() : tensor.shape) {
    message.integer(number::dims, size);
  }
  message.integer(number::type, dense ? static_cast<int>(dense->type()) : tensor.onnx_type);
  message.text_if_any(number::name, name);
  if (!dense) return message;
  if (const auto external = place ? place(tensor) : std::nullopt) {
    message.nest(number::external, encode_entry("location", external->location));
    message.nest(number::external, encode_entry("offset", std::to_string(external->offset)));
    message.nest(number::external, encode_entry("length", std::to_string(dense->byte_size())));
    message.integer(number::location, 1);
  } else {
    message.borrow(number::raw,
                   {static_cast<const std::uint8_t*>(dense->data()), dense->byte_size()});
  }
  return message;
}

Message encode_attribute(const Attribute& attribute) {
  return Encoder({}, nullptr).encode(attribute);
}

Message encode_module(const Module& module, const Placer& place) {
  namespace number = field::model;
  const ModuleInfo& info = module.info;
  Encoder encoder(unique_names(module), place);
  const Message graph = encoder.encode(module.graph());
  // In version 3, every initializer is also an input.
  const std::int64_t least_version = encoder.has_constant_initializer() ? 4 : 3;

  Message message;
  message.integer(number::ir_version, std::max(info.ir_version, least_version));
  message.append(info.rest).nest(number::graph, graph);
  for (const Opset& opset : info.opsets) {
    message.nest(number::opset, Message()
                                    .text(field::opset::domain, opset.domain)
                                    .integer(field::opset::version, opset.version));
  }
  for (const auto& [key, value] : info.metadata) {
    message.nest(number::metadata, encode_entry(key, value));
  }
  for (const Function& function : info.functions) message.text(number::function, function.encoded);
  return message;
}

}  // namespace ferry::ir
