// Equal weights, and nodes that compute the same thing from the same inputs.
#include <algorithm>
#include <bit>
#include <memory>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>

#include "analysis/onnx/standard.h"
#include "ir/tensors.h"
#include "passes/simplify/families.h"

namespace ferry::passes {
namespace {

/// Larger weights wait for the second sweep, so that each layer folds its normalization while
/// its weight is still its own.
constexpr std::size_t small_weight_bytes = 4096;

void mix(std::size_t& hash, std::size_t part) { hash = (std::rotl(hash, 23) ^ part) * 0x9E3779B1U; }

std::size_t hash_of(const void* data, std::size_t size) {
  return std::hash<std::string_view>()({static_cast<const char*>(data), size});
}

std::size_t hash_of(const Tensor& tensor) {
  std::size_t hash = hash_of(tensor.data(), tensor.byte_size());
  for (const std::int64_t size : tensor.shape()) mix(hash, size);
  return hash;
}

template <typename T>
void append_bytes(std::string& key, const T* data, std::size_t count) {
  key.append(reinterpret_cast<const char*>(&count), sizeof(count));
  if (count > 0) key.append(reinterpret_cast<const char*>(data), count * sizeof(T));
}

/// Appends a form that is the same only for equal contents. False if there is no such form.
bool append_content(std::string& key, const Attribute::Content& content) {
  key += static_cast<char>(content.index());
  return std::visit(
      [&]<typename T>(const T& held) {
        if constexpr (std::is_arithmetic_v<T>) {
          append_bytes(key, &held, 1);
        } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, Ints> ||
                             std::is_same_v<T, std::vector<float>>) {
          append_bytes(key, held.data(), held.size());
        } else if constexpr (std::is_same_v<T, ir::StoredTensor>) {
          if (!held.dense || held.dense->byte_size() > small_weight_bytes) return false;
          key += static_cast<char>(held.dense->type());
          append_bytes(key, held.dense->shape().data(), held.dense->shape().size());
          append_bytes(key, static_cast<const char*>(held.dense->data()), held.dense->byte_size());
        } else {
          return false;
        }
        return true;
      },
      content);
}

/// What the node computes, as bytes. Empty for one that cannot be compared.
std::string key_of(const Node& node) {
  std::string key = node.domain() + ':' + node.op() + ':';
  Ints inputs;
  for (const Value* input : node.inputs()) inputs.push_back(input ? input->id() + 1 : 0);
  if (node.is("Add") || node.is("Mul") || node.is("And") || node.is("Or") || node.is("Equal")) {
    std::ranges::sort(inputs);
  }
  append_bytes(key, inputs.data(), inputs.size());
  for (const Value* output : node.outputs()) key += output ? 'o' : '-';

  std::vector<const Attribute*> attributes;
  for (const Attribute& attribute : node.attributes()) attributes.push_back(&attribute);
  std::ranges::sort(attributes, {}, &Attribute::name);
  for (const Attribute* attribute : attributes) {
    append_bytes(key, attribute->name.data(), attribute->name.size());
    if (!append_content(key, attribute->content)) return {};
  }
  return key;
}

/// ONNX Runtime's exact int8 mode cannot load kernels that share such a weight or zero point.
bool is_for_int8_kernel(const Node& node, const Value& weight) {
  const bool is_quantized = node.is("DequantizeLinear") ? node.constant_input(0) != nullptr
                                                        : node.op().starts_with("QLinear") ||
                                                              node.op().ends_with("Integer");
  return is_quantized && weight.constant()->type() == ElementType::int8;
}

class Duplicates {
 public:
  explicit Duplicates(const int& sweep) : sweep_(sweep) {}

  Outcome merge_weights(Node& node, Rewriter& rewriter) {
    Outcome outcome = no_match();
    for (std::size_t i = 0; i < node.inputs().size(); ++i) {
      Value* weight = node.input(i);
      if (!weight || !weight->initializer() || !weight->constant() || weight->is_output()) continue;
      if (is_for_int8_kernel(node, *weight)) continue;
      if (sweep_ == 0 && weight->constant()->byte_size() > small_weight_bytes) continue;
      if (Value* twin = earlier_twin(*weight)) {
        rewriter.replace(*weight, *twin);
        outcome = rewritten();
      }
    }
    return outcome;
  }

  Outcome merge_node(Node& node, Rewriter& rewriter) {
    // Providers match each quantized operator with its own pair of these.
    if (node.is("QuantizeLinear") || node.is("DequantizeLinear")) return no_match();
    if (node.is("Identity") || !node.subgraphs().empty()) return no_match();
    const Node* twin = earlier_twin(node);
    if (!twin) return no_match();
    if (!analysis::is_deterministic(node)) return declined("it may give another result each time");
    const std::vector<Value*>& outputs = node.outputs();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] && outputs[i]->is_used()) rewriter.replace(*outputs[i], *twin->output(i));
    }
    return rewritten();
  }

 private:
  Value* earlier_twin(Value& weight) {
    if (!seen_weights_.insert(&weight).second) return nullptr;
    std::size_t hash = hash_of(*weight.constant());
    mix(hash, std::hash<const Graph*>()(&weight.graph()));
    std::vector<Value*>& alike = weights_[hash];
    std::erase_if(alike, [](const Value* other) { return !other->is_used(); });
    for (Value* other : alike) {
      if (&other->graph() == &weight.graph() &&
          ir::identical(*other->constant(), *weight.constant())) {
        return other;
      }
    }
    alike.push_back(&weight);
    return nullptr;
  }

  /// Only nodes of this sweep are known to come earlier.
  const Node* earlier_twin(const Node& node) {
    if (sweep_of_nodes_ != sweep_) nodes_.clear();
    sweep_of_nodes_ = sweep_;
    const std::string key = key_of(node);
    if (key.empty()) return nullptr;
    for (const Graph* scope = &node.graph(); scope;) {
      const auto& known = nodes_[scope];
      const auto found = known.find(key);
      // It may have been edited since it was noted.
      if (found != known.end() && found->second != &node && !found->second->is_erased() &&
          key_of(*found->second) == key) {
        return found->second;
      }
      scope = scope->owner() ? &scope->owner()->graph() : nullptr;
    }
    nodes_[&node.graph()][key] = &node;
    return nullptr;
  }

  const int& sweep_;
  int sweep_of_nodes_ = 0;
  std::unordered_map<const Graph*, std::unordered_map<std::string, const Node*>> nodes_;
  std::unordered_map<std::size_t, std::vector<Value*>> weights_;
  std::unordered_set<const Value*> seen_weights_;
};

}  // namespace

Rules duplicate_rules(const int& sweep) {
  const auto duplicates = std::make_shared<Duplicates>(sweep);
  return {
      {"merge_duplicate_weights", {}, std::bind_front(&Duplicates::merge_weights, duplicates)},
      {"merge_duplicate_nodes", {}, std::bind_front(&Duplicates::merge_node, duplicates)},
  };
}

}  // namespace ferry::passes
