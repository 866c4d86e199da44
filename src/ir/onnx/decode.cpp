#include "ir/onnx/decode.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <tuple>
#include <unordered_map>

#include "ir/builder.h"
#include "ir/onnx/fields.h"
#include "ir/onnx/message.h"

namespace ferry::ir {
namespace {

constexpr std::size_t most_nodes = 5'000'000;

std::string text_of(Bytes message, field::Number number) {
  return std::string(as_text(field_of(message, number)));
}

std::vector<Bytes> all_of(Bytes message, field::Number number) {
  std::vector<Bytes> found;
  for (Fields field(message); field.next();) {
    if (field.number() == number) found.push_back(field.bytes());
  }
  return found;
}

DeclaredAxis decode_axis(Bytes message) {
  DeclaredAxis axis;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case field::axis::size: axis.size = field.integer(); break;
      case field::axis::name: read_text(field, axis.name, axis.rest); break;
      default: keep(field, axis.rest);
    }
  }
  return axis;
}

Declaration decode_declaration(Bytes message) {
  const Bytes type = field_of(message, field::value_info::type);
  const Bytes tensor = field_of(type, field::type::tensor);
  Declaration declared{static_cast<int>(integer_of(tensor, field::tensor_type::element))};
  declared.rest = without_field(without_field(as_text(message), field::value_info::name),
                                field::value_info::type);
  declared.type_rest = as_text(type);
  if (declared.onnx_type == 0) return declared;
  declared.type_rest = without_field(as_text(type), field::type::tensor);
  for (const Bytes shape : all_of(tensor, field::tensor_type::shape)) {
    declared.shape.emplace();
    for (const Bytes axis : all_of(shape, field::shape::axis)) {
      declared.shape->push_back(decode_axis(axis));
    }
  }
  return declared;
}

/// The field that holds an attribute's value, or 0 if the IR does not look into it.
field::Number holder_of(Bytes attribute) {
  namespace number = field::attribute;
  if (!field_of(attribute, number::reference).empty()) return 0;
  const std::int64_t type = integer_of(attribute, number::type);
  if (type == number::sparse_tensor_type) return number::sparse_tensor;
  if (type != 0) return type > 0 && type < std::int64_t{number::graphs} ? type + 1 : 0;
  for (Fields field(attribute); field.next();) {  // Old writers leave the type out.
    if (field.number() >= number::real && field.number() <= number::graphs) return field.number();
  }
  return 0;
}

/// Of the nodes in a field of a function or a graph, and of those nested in them.
void list_operators(Bytes body, field::Number nodes, std::vector<std::string>& operators) {
  for (const Bytes node : all_of(body, nodes)) {
    operators.push_back(
        qualified_op(text_of(node, field::node::domain), text_of(node, field::node::op)));
    for (const Bytes attribute : all_of(node, field::node::attribute)) {
      for (const Bytes graph : all_of(attribute, field::attribute::graph)) {
        list_operators(graph, field::graph::node, operators);
      }
    }
  }
}

class Decoder {
 public:
  explicit Decoder(Source source) : tensors_(std::move(source)) {}

  Module decode(Bytes bytes) {
    Module module;
    ModuleInfo& info = module.info;
    Bytes graph;
    for (Fields field(bytes); field.next();) {
      const Bytes part = field.bytes();
      switch (field.number()) {
        case field::model::ir_version: info.ir_version = field.integer(); break;
        case field::model::graph: graph = part; break;
        case field::model::opset:
          info.opsets.push_back(
              {text_of(part, field::opset::domain), integer_of(part, field::opset::version)});
          break;
        case field::model::metadata:
          info.metadata.emplace_back(text_of(part, field::entry::key),
                                     text_of(part, field::entry::value));
          break;
        case field::model::function: info.functions.push_back(decode_function(part)); break;
        case field::model::training:
          info.rest += Message()
                           .text(field.number(), tensors_.self_contained(part, Kind::training))
                           .flatten();
          break;
        default: keep(field, info.rest);
      }
    }
    // The opsets follow the graph, so a file that ends between the two still parses.
    if (graph.empty() || info.opsets.empty()) throw WireError(bytes.data() + bytes.size(), true);
    if (info.ir_version < 3) {
      refuse("has IR version {}, expected 3 or later; export it again", info.ir_version);
    }

    decode_graph(graph, module.graph());
    info.weight_files = tensors_.files_read();
    return module;
  }

 private:
  using Kind = TensorReader::Kind;
  using Scope = std::unordered_map<std::string_view, Value*>;

  Function decode_function(Bytes message) {
    Function function{text_of(message, field::function::domain),
                      text_of(message, field::function::name),
                      text_of(message, field::function::overload),
                      tensors_.self_contained(message, Kind::function)};
    list_operators(message, field::function::node, function.operators);
    functions_.emplace(function.domain, function.name, function.overload);
    return function;
  }

  Value& define(Graph& graph, std::string_view name) {
    if (name.empty()) refuse("the graph has an input or initializer with no name");
    Value& value = Builder::add_value(graph, name);
    if (!scopes_.back().emplace(value.name(), &value).second) {
      refuse("the value \"{}\" is defined twice; each needs a name of its own", name);
    }
    return value;
  }

  Value* find(std::string_view name, bool only_here = false) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
      if (only_here) break;
    }
    return nullptr;
  }

  void define_initializer(Graph& graph, const StoredTensor& tensor) {
    Value* value = find(tensor.name, true);
    Builder::set_initializer(value ? *value : define(graph, tensor.name), tensor);
  }

  void decode_graph(Bytes message, Graph& graph) {
    namespace number = field::graph;
    if (std::ssize(scopes_) > most_nesting) {
      refuse("has graphs nested more than {} deep, which is the limit", most_nesting);
    }
    scopes_.emplace_back();
    std::string name, rest;
    std::vector<Bytes> node_messages, inputs, outputs, value_infos;
    std::vector<StoredTensor> initializers;
    for (Fields field(message); field.next();) {
      const Bytes part = field.bytes();
      switch (field.number()) {
        case number::node:
          if (++node_count_ > most_nodes) {
            refuse("has more than the limit of {} nodes", most_nodes);
          }
          node_messages.push_back(part);
          break;
        case number::name: read_text(field, name, rest); break;
        case number::initializer: initializers.push_back(tensors_.read(part)); break;
        case number::sparse_initializer: initializers.push_back(tensors_.read_sparse(part)); break;
        case number::input: inputs.push_back(part); break;
        case number::output: outputs.push_back(part); break;
        case number::value_info: value_infos.push_back(part); break;
        default: keep(field, rest);
      }
    }

    // Every name is defined before any is looked up, since writers do not all sort their nodes.
    for (const Bytes input : inputs) {
      Value& value = define(graph, text_of(input, field::value_info::name));
      Builder::declare(value, decode_declaration(input));
      Builder::add_input(value);
    }
    for (const StoredTensor& tensor : initializers) define_initializer(graph, tensor);
    std::vector<Node*> nodes;
    nodes.reserve(node_messages.size());
    for (const Bytes node : node_messages) nodes.push_back(&define_node(node, graph));
    for (std::size_t i = 0; i < nodes.size(); ++i) connect_node(node_messages[i], *nodes[i]);
    link_in_order(graph, nodes);
    for (const Bytes output : outputs) decode_output(output, graph);

    for (const Bytes value_info : value_infos) {
      Value* value = find(text_of(value_info, field::value_info::name), true);
      if (value && !value->declaration()) {
        Builder::declare(*value, decode_declaration(value_info));
      } else {
        rest += Message().text(number::value_info, as_text(value_info)).flatten();
      }
    }
    Builder::set_label(graph, std::move(name), std::move(rest));
    for (Value* value : graph.required_inputs()) Builder::seed_facts(*value);
    for (Value* value : graph.initializers()) Builder::seed_facts(*value);
    scopes_.pop_back();
  }

  void decode_output(Bytes message, Graph& graph) {
    const std::string name = text_of(message, field::value_info::name);
    Value* value = find(name);
    if (!value) {
      refuse("the output \"{}\" is missing: no node, input or initializer gives it", name);
    }
    if (&value->graph() != &graph) {  // ONNX wants a nested graph to make its own outputs.
      Node& copy = Builder::add_node(graph, {.op = "Identity"});
      Builder::set_input(copy, 0, value);
      value = &Builder::add_value(graph, name);
      Builder::add_output(copy, value);
      Builder::link(copy, graph, nullptr);
    }
    if (!value->is_output()) Builder::declare(*value, decode_declaration(message));
    Builder::add_output(*value);
  }

  Node& define_node(Bytes message, Graph& graph) {
    Builder::NodeLabel label;
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case field::node::op: label.op = field.text(); break;
        case field::node::name: read_text(field, label.name, label.rest); break;
        case field::node::domain: read_text(field, label.domain, label.rest); break;
        case field::node::overload: read_text(field, label.overload, label.rest); break;
        case field::node::input:
        case field::node::output:
        case field::node::attribute: break;
        default: keep(field, label.rest);
      }
    }
    if (label.op.empty()) refuse("the node \"{}\" has no operator", label.name);
    Node& node = Builder::add_node(graph, std::move(label));
    if (!functions_.empty() && functions_.contains({node.domain(), node.op(), node.overload()})) {
      Builder::mark_as_custom(node);
    }
    for (const Bytes name : all_of(message, field::node::output)) {
      Builder::add_output(node, name.empty() ? nullptr : &define(graph, as_text(name)));
    }
    return node;
  }

  void connect_node(Bytes message, Node& node) {
    for (const Bytes name : all_of(message, field::node::input)) {
      Value* value = find(as_text(name));
      if (!value && !name.empty()) {
        refuse("{} reads \"{}\", which is missing: no node, input or initializer gives it",
               describe(node), as_text(name));
      }
      Builder::set_input(node, node.inputs().size(), value);
    }
    for (const Bytes attribute : all_of(message, field::node::attribute)) {
      Builder::add_attribute(node, decode_attribute(attribute, node));
    }
    if (node.is("Constant") && node.output()) Builder::seed_facts(*node.output());
  }

  Attribute decode_attribute(Bytes message, Node& node) {
    namespace number = field::attribute;
    Attribute attribute{text_of(message, number::name)};
    const field::Number holder = holder_of(message);
    attribute.content = decode_content(message, holder, node);
    const bool is_opaque = std::holds_alternative<std::monostate>(attribute.content);
    for (Fields field(message); field.next();) {
      const bool is_read = field.number() == number::type || field.number() == holder;
      if (field.number() != number::name && (is_opaque || !is_read)) keep(field, attribute.rest);
    }
    if (!attribute.rest.empty()) {
      attribute.rest = tensors_.self_contained(as_bytes(attribute.rest), Kind::attribute);
    }
    return attribute;
  }

  Attribute::Content decode_content(Bytes message, field::Number holder, Node& node) {
    namespace number = field::attribute;
    switch (holder) {
      case number::integer: return integer_of(message, holder);
      case number::text: return text_of(message, holder);
      case number::tensor: return tensors_.read(field_of(message, holder));
      case number::sparse_tensor: return tensors_.read_sparse(field_of(message, holder));
      case number::graph: return decode_subgraph(field_of(message, holder), node);
      case number::reals: return decode_reals(message, holder);
      case number::real: {
        const std::vector<float> reals = decode_reals(message, holder);
        return reals.empty() ? 0.0F : reals.back();
      }
      case number::integers: {
        Ints list;
        for (Fields field(message); field.next();) {
          if (field.number() == holder) append_integers(field, list);
        }
        return list;
      }
      case number::texts: {
        std::vector<std::string> list;
        for (const Bytes text : all_of(message, holder)) list.emplace_back(as_text(text));
        return list;
      }
      case number::graphs: {
        std::vector<Graph*> list;
        for (const Bytes graph : all_of(message, holder))
          list.push_back(decode_subgraph(graph, node));
        return list;
      }
      default: return {};
    }
  }

  static std::vector<float> decode_reals(Bytes message, field::Number holder) {
    std::vector<float> list;
    for (Fields field(message); field.next();) {
      if (field.number() != holder) continue;
      const Bytes payload = field.payload();
      if (payload.size() % sizeof(float) != 0) throw WireError(payload.data(), false);
      for (std::size_t at = 0; at < payload.size(); at += sizeof(float)) {
        std::memcpy(&list.emplace_back(), &payload[at], sizeof(float));
      }
    }
    return list;
  }

  Graph* decode_subgraph(Bytes message, Node& owner) {
    Graph& graph = Builder::add_graph(owner);
    decode_graph(message, graph);
    return &graph;
  }

  TensorReader tensors_;
  std::vector<Scope> scopes_;
  std::set<std::tuple<std::string, std::string, std::string>> functions_;
  std::size_t node_count_ = 0;
};

}  // namespace

void drop_unused_declarations(Graph& graph) {
  Builder::set_label(graph, graph.name(), without_field(graph.rest(), field::graph::value_info));
}

bool holds_maps(const Declaration& declared) {
  const Bytes type = as_bytes(declared.type_rest);
  const Bytes element = field_of(field_of(type, field::type::sequence), field::sequence::element);
  return !field_of(type, field::type::map).empty() || !field_of(element, field::type::map).empty();
}

Module decode_module(Bytes bytes, Source source) {
  return Decoder(std::move(source)).decode(bytes);
}

}  // namespace ferry::ir
