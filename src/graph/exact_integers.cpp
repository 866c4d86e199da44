#include "graph/exact_integers.h"

#include <algorithm>
#include <array>
#include <map>

#include "graph/rewriter.h"

namespace ferry::graph {
namespace {

/// Which inputs of an operator are what. The first is the activation.
struct Product {
  std::string_view domain, op;
  std::size_t weight, weight_zero;
};

constexpr auto products = std::to_array<Product>({
    {"", "MatMulInteger", 1, 3},
    {"", "ConvInteger", 1, 3},
    {"", "QLinearMatMul", 3, 5},
    {"", "QLinearConv", 3, 5},
    {"com.microsoft", "QGemm", 3, 5},
    {"com.microsoft", "MatMulIntegerToFloat", 1, 5},
    {"com.microsoft", "DynamicQuantizeMatMul", 1, 3},
    {"com.microsoft", "QAttention", 1, 7},
});

const Product* product_with_int8_weights(const Node& node) {
  const auto found = std::ranges::find_if(products, [&](const Product& each) {
    return each.op == node.op() && each.domain == (node.is_standard() ? "" : node.domain());
  });
  if (found == products.end()) return nullptr;
  const Tensor* weight = node.constant_input(found->weight);
  const bool has_known_zero =
      !node.input(found->weight_zero) || node.constant_input(found->weight_zero);
  return weight && weight->type() == ElementType::int8 && has_known_zero ? found : nullptr;
}

/// Its type is not inferred after one of ONNX Runtime's own operators, but a zero point shows it.
bool has_signed_activation(const Node& node) {
  const Value* shown = node.input(0)->type() ? node.input(0) : node.input(2);
  return shown && shown->type() == ElementType::int8;
}

}  // namespace

Tensor shifted_to_uint8(const Tensor& tensor) {
  Tensor shifted(ElementType::uint8, tensor.shape());
  std::ranges::transform(tensor.values<std::int8_t>(), shifted.values<std::uint8_t>().begin(),
                         [](std::int8_t x) { return static_cast<std::uint8_t>(x + 128); });
  return shifted;
}

void make_integer_products_exact(Module& module) {
  std::vector<Node*> nodes = module.graph().all_nodes();
  std::erase_if(nodes, [](const Node* node) { return !product_with_int8_weights(*node); });
  if (nodes.empty()) return;
  infer_shapes(module);
  Rewriter rewriter(module);
  std::map<const Value*, Value*> shifted;
  const auto shift = [&](Node& node, std::size_t index) {
    Value& old = *node.input(index);
    Value*& twin = shifted[&old];
    if (!twin) twin = rewriter.constant(*old.graph().first(), shifted_to_uint8(*old.constant()));
    rewriter.set_input(node, index, twin);
  };
  for (Node* node : nodes) {
    if (has_signed_activation(*node)) continue;
    const Product& product = *product_with_int8_weights(*node);
    if (!node->input(product.weight_zero)) {
      // DynamicQuantizeMatMul wants as many zero points as scales.
      const Tensor* scales =
          node->op() == "DynamicQuantizeMatMul" ? node->constant_input(2) : nullptr;
      Tensor zeros(ElementType::int8, scales ? scales->shape() : Shape());
      std::ranges::fill(zeros.values<std::int8_t>(), 0);
      rewriter.set_input(*node, product.weight_zero, rewriter.constant(*node, zeros));
    }
    shift(*node, product.weight);
    shift(*node, product.weight_zero);
  }
}

}  // namespace ferry::graph
