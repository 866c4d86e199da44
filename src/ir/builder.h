// Primitive edits, for code that builds a graph and for the Rewriter. Passes use the Rewriter.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace ferry::ir {

/// Keeps producers and uses consistent, but checks neither order nor scope.
class Builder {
 public:
  struct NodeLabel {
    std::string op, domain, name, overload, rest;
  };

  // For making a graph from its first node to its last.
  /// An input with this declared type and shape. A negative size is dynamic.
  static Value& add_input(Graph& graph, std::string_view name, ElementType type,
                          const Shape& shape);
  static Value& add_constant(Graph& graph, std::string_view name, Tensor tensor);
  /// A node of one output, which has the node's name, at the end of the graph.
  static Value& append(Graph& graph, NodeLabel label, const std::vector<Value*>& inputs,
                       std::vector<Attribute> attributes = {});

  static Graph& add_graph(Node& owner);
  static Value& add_value(Graph& graph, std::string_view name);
  /// The node has no place in the graph's order until it is linked.
  static Node& add_node(Graph& graph, NodeLabel label);

  static void link(Node& node, Graph& graph, Node* before);  ///< Null is the end.
  static void unlink(Node& node);

  static void set_input(Node& node, std::size_t index, Value* value);
  static void add_output(Node& node, Value* value);
  static void add_attribute(Node& node, Attribute attribute);
  static void set_name(Node& node, std::string name) { node.name_ = std::move(name); }
  static void mark_as_custom(Node& node) { node.is_standard_ = false; }

  static void add_input(Value& value);
  static void add_output(Value& value);
  static void set_initializer(Value& value, StoredTensor tensor);
  static void remove_initializer(Value& value) { value.initializer_.reset(); }
  static void declare(Value& value, Declaration declaration);
  static void set_label(Graph& graph, std::string name, std::string rest);

  /// The value of a clone that stands for `original`.
  static Value& twin(Module& clone, const Value& original) { return clone.values_[original.id_]; }

  /// Sets the facts of an input or initializer, which follow from nothing else.
  static void seed_facts(Value& value);
  static void set_facts(Value& value, Facts facts) { value.facts_ = std::move(facts); }
};

}  // namespace ferry::ir
