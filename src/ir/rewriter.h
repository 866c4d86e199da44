// The one way to edit a Module.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace ferry::ir {

/// Keeps uses, order, output names and facts right. A node or initializer that an edit leaves
/// unused is erased at once, with whatever only it used. So read what you need, then edit, and
/// give a value its new user before it loses its last old one.
///
///     Value* weight = rewriter.constant(conv, scaled, "weight");
///     rewriter.set_input(conv, 1, weight);
///     rewriter.replace(*norm.output(), *conv.output());  // `norm` is erased
class Rewriter {
 public:
  explicit Rewriter(Module& module) : module_(module) {}

  Module& module() const { return module_; }
  std::int64_t opset() const { return module_.opset(); }

  /// A new initializer in the graph of `near`. Its name will be `hint`, made unique.
  Value* constant(const Node& near, Tensor tensor, std::string_view hint = "");
  Value* constant_ints(const Node& near, const Ints& list);  ///< int64 of rank 1.

  /// A new ONNX operator just before `before`, with its facts inferred. Returns its one output.
  Value* add(Node& before, std::string_view op, const std::vector<Value*>& inputs,
             std::vector<Attribute> attributes = {});
  /// The same for any domain and number of outputs.
  Node& add_node(Node& before, std::string_view domain, std::string_view op,
                 const std::vector<Value*>& inputs, std::vector<Attribute> attributes,
                 std::size_t output_count);

  /// Makes every user of `old` read `replacement`, which must be defined before them all.
  /// A graph's output keeps its name: the replacement takes it, or else an Identity is put between.
  /// A replacement whose node was just added or edited takes over the name too, so that a name
  /// means the same numbers before and after.
  void replace(Value& old, Value& replacement);

  /// Whether `replace` would need that Identity. A rule that only removes a node must decline
  /// then, or it would trade an Identity for an Identity for ever.
  static bool needs_identity(const Value& old, const Value& replacement);

  /// Replaces the node's first output by that of a new operator.
  void replace_with(Node& node, std::string_view op, const std::vector<Value*>& inputs,
                    std::vector<Attribute> attributes = {});
  /// Turns a node's output into an initializer of the same name.
  void replace_with_constant(Value& old, Tensor tensor);
  void replace_with_constant(Value& old, StoredTensor tensor);

  // In-place edits. Call `infer` afterwards if they change the shape or type of the node's output.
  void set_input(Node& node, std::size_t index, Value* value);  ///< Null leaves it out.
  void set_inputs(Node& node, const std::vector<Value*>& inputs);
  void set_attribute(Node& node, std::string_view name, Attribute::Content content);
  void remove_attribute(Node& node, std::string_view name);
  void remove_output(Node& node, std::size_t index);  ///< Leaves out an unused optional output.

  /// Erases it if nothing uses it, and says whether it did. An input is never erased.
  bool erase_if_unused(Node& node);
  bool erase_if_unused(Value& initializer);

  /// Moves the nodes and initializers of `body`, one of the node's graphs with no inputs, to
  /// before the node, and replaces the node's outputs by the body's.
  void inline_graph(Node& node, Graph& body);

  // The model's interface. After set_declaration on an input, call infer_shapes.
  void set_outputs(Graph& graph, const std::vector<Value*>& outputs);
  /// Takes these off the inputs. Each is unused, or an initializer that thereby becomes constant.
  void remove_inputs(Graph& graph, const std::vector<Value*>& inputs);
  void set_declaration(Value& value, std::optional<Declaration> declaration);
  void rename(Value& value, std::string name);

  /// Works out the facts of the node's outputs from those of its inputs. It is cheap, so a driver
  /// calls it on each node before it tries rules there, and one sweep collapses a whole chain.
  /// It does not descend into the node's graphs, but uses what is known of their outputs.
  void infer(Node& node);
  void set_facts(Value& value, Facts facts);

  /// About how many bytes this rewriter has added to the file, less those that it has erased.
  std::int64_t growth() const { return growth_; }

 private:
  void release(std::vector<Value*> values);
  void erase(Node& node, std::vector<Value*>& released);
  void discard(Value& initializer);
  void move_uses(Value& from, Value& to);
  Value& add_initializer(Graph& graph, StoredTensor tensor);

  Module& module_;
  std::int64_t growth_ = 0;
  const Node* last_edited_ = nullptr;
};

/// Throws if the IR's invariants are broken: order, scopes, uses.
void check_invariants(const Module& module);

}  // namespace ferry::ir
