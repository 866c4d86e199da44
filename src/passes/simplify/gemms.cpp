// MatMul(a, b) + c = Gemm(a, b, c), for matrices, and a bias that does not enlarge the product.
// Gemm(Transpose(a), b) = Gemm(a, b, transA=1), and the same for b.
//
// A MatMul of higher rank stays: it would need a Reshape on each side.
#include <fmt/format.h>

#include "passes/simplify/families.h"
#include "passes/simplify/patterns.h"
#include "passes/simplify/transposes.h"

namespace ferry::passes {
namespace {

/// Why `product` cannot take `bias` in as a Gemm; empty if it can.
std::string objection(const Node& product, const Value& bias) {
  const Value& result = *product.output();
  if (product.input(0)->rank() != 2 || product.input(1)->rank() != 2) {
    return "the factors are not both matrices";
  }
  if (result.type() != ElementType::float32 && result.type() != ElementType::float64 &&
      result.type() != ElementType::float16) {
    return "ONNX Runtime has no Gemm for this type";
  }
  if (!broadcasts_into(bias, result)) {
    return fmt::format("the bias is {}, and the product {}", describe(bias.facts()),
                       describe(result.facts()));
  }
  if (!result.only_user()) return "the product has other users";
  for (const Value* factor : product.inputs()) {
    if (factor && factor->produced_by("DequantizeLinear")) return "the product is quantized";
  }
  return {};
}

Outcome fuse_add_into_gemm(Node& node, Rewriter& rewriter) {
  Outcome outcome = no_match();
  for (const std::size_t side : {0, 1}) {
    const Node* product = node.input(side)->producer();
    if (!product || !(product->is("MatMul") || (product->is("Gemm") && !product->input(2)))) {
      continue;
    }
    // A product from an enclosing graph would be computed again in each iteration of a loop.
    if (&product->graph() != &node.graph()) continue;
    Value& bias = *node.input(1 - side);
    if (std::string why = objection(*product, bias); !why.empty()) {
      outcome = declined(std::move(why));
      continue;
    }
    std::vector<Attribute> attributes = product->attributes();
    std::erase_if(attributes, [](const Attribute& old) { return old.name == "beta"; });
    rewriter.replace_with(node, "Gemm", {product->input(0), product->input(1), &bias}, attributes);
    return rewritten();
  }
  return outcome;
}

Outcome fuse_transpose_into_gemm(Node& node, Rewriter& rewriter) {
  for (const std::size_t side : {0, 1}) {
    const Node* transpose = node.input(side)->produced_by("Transpose");
    if (!transpose || permutation_of(*transpose) != Ints{1, 0}) continue;
    const char* flag = side == 0 ? "transA" : "transB";
    rewriter.set_attribute(node, flag, std::int64_t{node.get_int(flag, 0) == 0});
    rewriter.set_input(node, side, transpose->input(0));
    return rewritten();
  }
  return no_match();
}

}  // namespace

Rules gemm_rules() {
  return {
      {"fuse_add_into_gemm", {"Add"}, fuse_add_into_gemm},
      {"fuse_transpose_into_gemm", {"Gemm"}, fuse_transpose_into_gemm},
  };
}

}  // namespace ferry::passes
