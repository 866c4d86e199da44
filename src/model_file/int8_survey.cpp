#include "model_file/int8_survey.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "ir/facts.h"
#include "ir/onnx/io.h"
#include "ir/rewriter.h"
#include "ir/tensors.h"

namespace ferry {
namespace {

using ir::Node;
using ir::Value;

constexpr auto int8 = static_cast<std::int64_t>(ElementType::int8);

/// Which inputs of an operator are what. The first is the activation.
struct Product {
  std::string_view op;
  std::size_t activation_zero, weight, weight_zero;
  std::size_t zeros_like = 0;  ///< If not 0, it wants a zero point for each element of this input.
};

constexpr auto products = std::to_array<Product>({
    {"MatMulInteger", 2, 1, 3},
    {"ConvInteger", 2, 1, 3},
    {"QLinearMatMul", 2, 3, 5},
    {"QLinearConv", 2, 3, 5},
    {"QGemm", 2, 3, 5},
    {"MatMulIntegerToFloat", 4, 1, 5, 3},
    {"QAttention", 6, 1, 7, 4},
    {"DynamicQuantizeMatMul", 0, 1, 3, 2},
    {"DynamicQuantizeLSTM", 0, 1, 9},
    {"DynamicQuantizeLSTM", 0, 2, 11},
});

bool is_int8_tensor(const ir::StoredTensor& tensor) {
  return (tensor.dense ? static_cast<int>(tensor.dense->type()) : tensor.onnx_type) == int8;
}

/// Follows which values are int8.
struct Int8Values {
  explicit Int8Values(const ir::Graph& graph) { visit(graph); }

  bool has(const Value* value) const { return tensors.contains(value); }

  void visit(const ir::Graph& graph) {
    for (const Value* value : graph.initializers()) note(value, value->initializer());
    for (const Value* input : graph.inputs()) {
      if (declared_type(*input) == ElementType::int8) tensors[input] = nullptr;
    }
    for (Node* node : graph.nodes()) {
      for (const ir::Graph* nested : node->subgraphs()) visit(*nested);
      if (node->is("Constant")) note(node->output(), node->get<ir::StoredTensor>("value"));
      note_outputs(*node);
      for (const Product& product : products) {
        const auto has_either = [&](std::size_t a, std::size_t b) {
          return has(node->input(a)) || has(node->input(b));
        };
        if (product.op == node->op() && node->input(product.weight) &&
            !has_either(0, product.activation_zero) &&
            has_either(product.weight, product.weight_zero)) {
          mixed.emplace_back(node, &product);
        }
      }
    }
  }

  void note(const Value* value, const ir::StoredTensor* tensor) {
    if (value && tensor && is_int8_tensor(*tensor)) tensors[value] = tensor;
  }

  void note_outputs(const Node& node) {
    static constexpr auto movers = std::to_array<std::string_view>(
        {"Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split",
         "Squeeze", "Tile", "Transpose", "Unsqueeze"});
    const bool converts = node.op() == "QuantizeLinear"
                              ? has(node.input(2)) || node.get_int("output_dtype", 0) == int8
                              : node.op() == "Cast" && node.get_int("to", 0) == int8;
    if (!converts && !(has(node.input(0)) && std::ranges::count(movers, node.op()) > 0)) return;
    has_conversions |= converts;
    for (const Value* output : node.outputs()) {
      if (output) tensors[output] = nullptr;
    }
  }

  std::unordered_map<const Value*, const ir::StoredTensor*>
      tensors;  ///< Null unless it is constant.
  std::vector<std::pair<Node*, const Product*>> mixed;
  bool has_conversions = false;
};

}  // namespace

bool is_wide_int8(const ir::StoredTensor& tensor, const std::filesystem::path& path) {
  if (!is_int8_tensor(tensor) || (!tensor.dense && tensor.unread.empty())) return false;
  const Tensor weights = read_weight(tensor, path);
  // 255 * (64 + 64) is under 2^15.
  return std::ranges::any_of(weights.values<std::int8_t>(),
                             [](int weight) { return std::abs(weight) > 64; });
}

Int8Survey survey_int8(const ir::Module& module, const std::filesystem::path& path) {
  const Int8Values values(module.graph());
  const auto may_be_wide = [&](const auto& entry) {
    return entry.second ? is_wide_int8(*entry.second, path) : entry.first->is_input();
  };
  const auto is_out_of_reach = [&](const auto& entry) {
    const auto weight = values.tensors.find(entry.first->input(entry.second->weight));
    return weight == values.tensors.end() || !weight->second ||
           (entry.second->op == "QLinearMatMul" && module.opset() >= 21);
  };
  // The types in a function's body depend on its caller.
  return {.has_wide_tensors = !module.info.functions.empty() || values.has_conversions ||
                              std::ranges::any_of(values.tensors, may_be_wide),
          .has_mixed_products = !values.mixed.empty(),
          .needs_rewriting = std::ranges::any_of(values.mixed, is_out_of_reach)};
}

void remove_mixed_products(ir::Module& module) {
  ir::Rewriter rewriter(module);
  const Int8Values values(module.graph());
  for (const auto& mixed : values.mixed) {
    Node& node = *mixed.first;
    const Product& product = *mixed.second;
    const auto offset = [&](ElementType type) {
      return rewriter.constant(node, *ir::from_integers(type, {}, {128}));
    };
    const auto cast = [&](Value* value, ElementType type) {
      return rewriter.add(node, "Cast", {value}, {{"to", static_cast<std::int64_t>(type)}});
    };
    const auto shifted = [&](Value* value) {
      return cast(
          rewriter.add(node, "Add", {cast(value, ElementType::int32), offset(ElementType::int32)}),
          ElementType::uint8);
    };
    Value* zero = node.input(product.weight_zero) ? shifted(node.input(product.weight_zero))
                                                  : offset(ElementType::uint8);
    if (!node.input(product.weight_zero) && product.zeros_like != 0) {
      zero = rewriter.add(node, "Expand",
                          {zero, rewriter.add(node, "Shape", {node.input(product.zeros_like)})});
    }
    rewriter.set_input(node, product.weight, shifted(node.input(product.weight)));
    rewriter.set_input(node, product.weight_zero, zero);
  }
}

}  // namespace ferry
