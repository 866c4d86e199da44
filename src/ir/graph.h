// The IR: a Module holds Graphs of Nodes that are joined by Values. Everything here reads; edits
// go through the Rewriter. See docs/graph.md.
//
// A field named `rest` holds what the file said and the IR does not interpret (doc strings, node
// metadata, fields from the future), still encoded, so that it is written back as it was.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ferry/tensor.h"
#include "ir/dim.h"

namespace ferry::ir {

class Graph;
class Module;
class Node;

using Ints = std::vector<std::int64_t>;

/// A tensor in the model: an initializer, or an attribute's value.
struct StoredTensor {
  std::optional<Tensor> dense;  ///< Empty for strings and sparse tensors, which stay in `rest`.
  /// In an outline: the undecoded message of a large or external tensor, written back as it is.
  std::span<const std::uint8_t> unread;
  bool is_sparse = false;
  bool was_external = false;
  int onnx_type = 0;  ///< This and `shape` are set only where `dense` is empty.
  Shape shape;
  std::string name;  ///< Of an attribute's tensor. An initializer has its Value's.
  std::string rest;
};

/// An axis as the file declares it: a number, a name, or neither.
struct DeclaredAxis {
  std::optional<std::int64_t> size;
  std::string name;
  std::string rest;
};

/// What the file says of a value. Only that of the model's inputs is believed.
struct Declaration {
  int onnx_type = 0;  ///< A tensor's element type; 0 for a sequence, map, optional or no type.
  std::optional<std::vector<DeclaredAxis>> shape;
  std::string type_rest;  ///< Holds the whole of a type that is not a tensor's.
  std::string rest;
};

/// What has been proved of a value, for every input that the model runs on.
struct Facts {
  std::optional<ElementType> type;  ///< Empty if unknown, or not a numeric tensor.
  std::optional<Dims> shape;        ///< Empty if the rank is unknown.
  std::optional<Dims> elements;     ///< Of a small integer or boolean tensor, in row-major order.
};

struct Use {
  Node* node;
  std::size_t index;  ///< Which of the node's inputs.
};

class Value {
 public:
  /// Empty for a value that a rewrite made; those are named when the model is written.
  const std::string& name() const { return name_; }
  std::uint32_t id() const { return id_; }  ///< Dense, and the same in a clone.
  Graph& graph() const { return *graph_; }

  Node* producer() const { return producer_; }   ///< Null for inputs and initializers.
  Node* produced_by(std::string_view op) const;  ///< The producer, if it is this ONNX operator.

  /// The nodes that read it, those in nested graphs included, in no particular order.
  const std::vector<Use>& uses() const { return uses_; }
  bool is_input() const { return is_input_; }           ///< Of its graph.
  bool is_output() const { return output_count_ > 0; }  ///< Of any graph.
  bool is_used() const { return is_output() || !uses_.empty(); }
  /// The node that reads it, if there is exactly one use and it is not an output.
  Node* only_user() const;
  /// Whether the node could read it: it still exists, is in scope, and is made earlier.
  bool is_available_at(const Node& node) const;

  const StoredTensor* initializer() const { return initializer_.get(); }
  /// Its elements, if it is a numeric initializer that no input overrides, or a Constant's tensor.
  const Tensor* constant() const;
  /// Its elements, if it is an integer tensor and they are all known numbers.
  std::optional<Ints> integers() const;

  const std::optional<Declaration>& declaration() const { return declaration_; }
  /// The same, except for an input that is also an output, and so is declared twice.
  const std::optional<Declaration>& output_declaration() const {
    return second_declaration_ ? *second_declaration_ : declaration_;
  }

  // These are known for constants and the model's inputs, and for the rest after infer_shapes.
  const Facts& facts() const { return facts_; }
  std::optional<ElementType> type() const { return facts_.type; }
  const std::optional<Dims>& shape() const { return facts_.shape; }
  std::optional<std::int64_t> rank() const;
  /// The size of an axis, which may count from the end. Unknown if there is no such axis.
  Dim dim(std::int64_t axis) const;

 private:
  friend class Builder;
  friend class Rewriter;
  friend class Module;

  std::string name_;
  std::uint32_t id_ = 0;
  Graph* graph_ = nullptr;
  Node* producer_ = nullptr;
  std::vector<Use> uses_;
  bool is_input_ = false;
  int output_count_ = 0;
  std::shared_ptr<const StoredTensor> initializer_;
  std::optional<Declaration> declaration_;
  std::shared_ptr<const std::optional<Declaration>> second_declaration_;
  Facts facts_;
};

struct Attribute {
  /// Kinds that no rule looks into (lists of tensors, types, references to a function's
  /// attribute) are monostate, and stay in `rest`.
  using Content =
      std::variant<std::monostate, std::int64_t, float, std::string, Ints, std::vector<float>,
                   std::vector<std::string>, StoredTensor, Graph*, std::vector<Graph*>>;

  std::string name;
  Content content;
  std::string rest;
};

class Node {
 public:
  const std::string& op() const { return op_; }
  const std::string& domain() const { return domain_; }
  const std::string& name() const { return name_; }
  const std::string& overload() const { return overload_; }
  const std::string& rest() const { return rest_; }
  std::uint32_t id() const { return id_; }  ///< Dense, and the same in a clone.
  Graph& graph() const { return *graph_; }

  Node* next() const { return next_; }  ///< In its graph's order; null for the last.

  /// Still valid on an erased node, so that a list of nodes may outlive edits.
  bool is_erased() const { return is_erased_; }
  /// Whether ONNX's own domain defines it at the model's opset. If not, assume nothing of it.
  bool is_standard() const { return is_standard_; }
  bool is(std::string_view op) const { return is_standard_ && op_ == op; }

  /// An optional input or output that is left out, or past the end, is null.
  const std::vector<Value*>& inputs() const { return inputs_; }
  const std::vector<Value*>& outputs() const { return outputs_; }
  Value* input(std::size_t i) const { return i < inputs_.size() ? inputs_[i] : nullptr; }
  Value* output(std::size_t i = 0) const { return i < outputs_.size() ? outputs_[i] : nullptr; }
  const Tensor* constant_input(std::size_t i) const;  ///< Null if absent or not constant.

  const std::vector<Attribute>& attributes() const { return attributes_; }
  const Attribute* attribute(std::string_view name) const;

  /// An attribute's value, or null if it is absent or of another kind: `get<Ints>("perm")`.
  template <typename T>
  const T* get(std::string_view name) const {
    const Attribute* found = attribute(name);
    return found ? std::get_if<T>(&found->content) : nullptr;
  }
  std::int64_t get_int(std::string_view name, std::int64_t otherwise) const;
  float get_float(std::string_view name, float otherwise) const;
  std::string get_string(std::string_view name, std::string_view otherwise) const;
  Ints get_ints(std::string_view name, Ints otherwise = {}) const;

  /// A list that is an attribute in old opsets and an input in new ones, such as Squeeze's axes.
  /// It is `otherwise` if it is left out, and empty if it is an input that is not known.
  std::optional<Ints> ints_from(std::string_view name, std::size_t input_index,
                                Ints otherwise = {}) const;

  std::vector<Graph*> subgraphs() const;

 private:
  friend class Builder;
  friend class Rewriter;
  friend class Graph;
  friend class Value;
  friend class Module;

  std::string op_, domain_, name_, overload_, rest_;
  std::uint32_t id_ = 0;
  bool is_standard_ = true;
  bool is_erased_ = false;
  Graph* graph_ = nullptr;
  std::uint64_t position_ = 0;  // Rises along the graph's order, with gaps for new nodes.
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  std::vector<Value*> inputs_, outputs_;
  std::vector<std::size_t> use_positions_;  // Where each input lists this node among its uses.
  std::vector<Attribute> attributes_;
};

class Graph {
 public:
  const std::string& name() const { return name_; }
  const std::string& rest() const { return rest_; }
  Module& module() const { return *module_; }
  Node* owner() const { return owner_; }  ///< The If, Loop or Scan that holds it, if any.

  /// As the file lists them, so with any initializers that are also inputs.
  const std::vector<Value*>& inputs() const { return inputs_; }
  const std::vector<Value*>& outputs() const { return outputs_; }
  std::vector<Value*> required_inputs() const;  ///< Those that have no initializer.
  std::vector<Value*> initializers() const;

  Node* first() const { return first_; }
  /// A snapshot, producers before their users. Skip those that are erased while you go through it.
  std::vector<Node*> nodes() const;
  /// The same, with the nodes of nested graphs after the node that holds them.
  std::vector<Node*> all_nodes() const;

 private:
  friend class Builder;
  friend class Rewriter;
  friend class Module;

  std::string name_, rest_;
  Module* module_ = nullptr;
  Node* owner_ = nullptr;
  Node* first_ = nullptr;
  Node* last_ = nullptr;
  std::vector<Value*> inputs_, outputs_;
  std::vector<Value*> initializers_;  // Also those that have since been erased or moved.
};

struct Opset {
  std::string domain;
  std::int64_t version = 0;
};

/// A local function. Its body is not parsed: inline_functions brings it into the graph.
struct Function {
  std::string domain, name, overload;
  std::string encoded;
  std::vector<std::string> operators;  ///< One for each node, as qualified_op() spells it.
};

struct ModuleInfo {
  std::int64_t ir_version = 0;
  std::vector<Opset> opsets;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<Function> functions;
  std::vector<std::filesystem::path> weight_files;  ///< The external data that it was read from.
  std::string rest;
  /// The Rewriter's shape inference for one node. It needs ONNX's schemas, so it is null unless
  /// analysis/ read the module.
  std::vector<Facts> (*infer)(const Node&) = nullptr;

  void set_metadata(const std::string& key, const std::string& value);
};

/// A whole model. It owns its graphs, nodes and values, and none of them ever moves.
class Module {
 public:
  Module();
  Module(Module&& other) noexcept;
  Module& operator=(Module&& other) noexcept;
  ~Module();

  /// A copy that shares the weights.
  Module clone() const;

  Graph& graph() const { return *main_; }
  /// The version of a domain that the model imports, or 0.
  std::int64_t opset(std::string_view domain = "") const;
  std::size_t value_id_limit() const { return values_.size(); }

  ModuleInfo info;

 private:
  friend class Builder;
  friend class Rewriter;

  std::deque<Graph> graphs_;
  std::deque<Node> nodes_;
  std::deque<Value> values_;
  Graph* main_ = nullptr;
};

/// "Conv", or "com.microsoft::Gelu" outside ONNX's own domain.
std::string qualified_op(std::string_view domain, std::string_view op);
inline std::string qualified_op(const Node& node) { return qualified_op(node.domain(), node.op()); }

/// `Conv "layer1/conv"`, or `Conv that makes "x"` for a node with no name.
std::string describe(const Node& node);
/// `float32 [batch,3,224,224]`, with "?" for what is unknown.
std::string describe(const Facts& facts);

}  // namespace ferry::ir
