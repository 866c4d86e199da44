// A dynamically quantized product, as ONNX Runtime's quantizer writes it:
//
//   bytes, scale, zero = DynamicQuantizeLinear(x)
//   y = Cast(MatMulInteger(bytes, weights, zero, zeros)) * (scale * scales) + bias
//
// ferry's own quantizer spells that out for each row, after factors for the channels:
//
//   low = Min(ReduceMin(x), 0), step = (Max(ReduceMax(x), tiny) - low) / 255
//   first = Round(low / step), bytes = QuantizeLinear(x / step - first, 1, 0)
//   y = Cast(MatMulInteger(bytes, weights, 0, zeros)) * (step * scales)
//       + first * step * weight_sums + bias
//
// Either becomes one QuantizeRows, and a DynamicMatMul for each product that shares it.
#include <algorithm>

#include "cpu/kernels/int8/rows.h"
#include "cpu/layers/int8/convolution.h"
#include "cpu/rewrite/rewrite.h"
#include "ir/builder.h"
#include "ir/patterns/arithmetic.h"
#include "ir/rewriter.h"

namespace ferry::cpu {
namespace {

using ir::Node;
using ir::Value;
using Nodes = std::vector<Node*>;

/// The node's second operand, if it is this operator and `first` is one of its two.
Value* partner_in(const Node* node, std::string_view op, const Value* first) {
  if (!node || !node->is(op) || node->inputs().size() != 2 || !node->output()) return nullptr;
  return node->input(0) == first   ? node->input(1)
         : node->input(1) == first ? node->input(0)
                                   : nullptr;
}

bool is_row(const Value* value, Index length) {
  return std::ssize(elements_of<float>(value)) == length && value->constant()->shape().size() <= 1;
}

/// An input of the node that makes the value, if that is this operator with two inputs at most.
Value* operand(const Value* value, std::string_view op, std::size_t index) {
  const Node* node = value ? value->produced_by(op) : nullptr;
  return node && node->inputs().size() <= 2 ? node->input(index) : nullptr;
}

bool is_number(const Value* value, float number) {
  return is_row(value, 1) && elements_of<float>(value)[0] == number;
}

bool is_zero_byte(const Value* value) {
  const std::span bytes = elements_of<std::uint8_t>(value);
  return bytes.size() == 1 && bytes[0] == 0;
}

bool reduces_rows(const Node* node, const Value* input) {
  const ir::Ints axes = node ? node->ints_from("axes", 1).value_or(ir::Ints()) : ir::Ints();
  return axes.size() == 1 && (axes[0] == -1 || axes[0] + 1 == input->rank()) &&
         node->input(0) == input && node->get_int("keepdims", 1) == 1;
}

struct Product {
  Nodes nodes;  ///< The MatMulInteger comes first, and the one that gives the result last.
  Value* scales = nullptr;
  Value* bias = nullptr;
  Value* weight_sums = nullptr;

  Value* result() const { return nodes.back()->output(); }
  const Shape& shape() const { return nodes[0]->constant_input(1)->shape(); }

  /// Takes in the only reader of the result, if it is this operator. Gives its other operand.
  Value* extend(std::string_view op) {
    Node* reader = result()->only_user();
    Value* partner = partner_in(reader, op, result());
    if (partner) nodes.push_back(reader);
    return partner;
  }

  /// The same for an operand that is `factor` times a constant. Gives that constant.
  Value* extend_by_multiple(std::string_view op, const Value* factor) {
    const Value* multiple = extend(op);
    Value* constant = multiple ? partner_in(multiple->producer(), "Mul", factor) : nullptr;
    if (constant) nodes.insert(nodes.end() - 1, multiple->producer());
    return constant;
  }
};

struct Match {
  Nodes quantizer;  ///< The one that gives the bytes comes first.
  Value* input = nullptr;
  Value* step = nullptr;
  Value* first = nullptr;  ///< Null unless each row has a grid of its own.
  Value* factors = nullptr;
  std::vector<Product> products;

  Index depth() const { return products[0].shape()[0]; }

  /// Whether nothing but the products' results is read from outside.
  bool is_closed() const {
    Nodes all = quantizer;
    Nodes inner = quantizer;
    for (const Product& product : products) {
      all.insert(all.end(), product.nodes.begin(), product.nodes.end());
      inner.insert(inner.end(), product.nodes.begin(), product.nodes.end() - 1);
    }
    const auto is_inside = [&](const ir::Use& use) {
      return std::ranges::count(all, use.node) == 1;
    };
    return std::ranges::all_of(inner, [&](const Node* node) {
      return std::ranges::all_of(node->outputs(), [&](const Value* value) {
        return !value->is_output() && std::ranges::all_of(value->uses(), is_inside);
      });
    });
  }
};

std::optional<Match> match_by_tensor(Node& quantize) {
  if (!quantize.input(0) || quantize.outputs().size() != 3 ||
      std::ranges::count(quantize.outputs(), nullptr) > 0) {
    return std::nullopt;
  }
  return Match{{&quantize}, quantize.input(0), quantize.output(1)};
}

std::optional<Match> match_by_row(Node& quantize) {
  Value* steps = quantize.input(0);
  Value* divided = operand(steps, "Sub", 0);
  Value* first = operand(steps, "Sub", 1);
  Value* input = operand(divided, "Div", 0);
  Value* step = operand(divided, "Div", 1);
  Value* range = operand(step, "Div", 0);
  Value* high = operand(range, "Sub", 0);
  Value* low = operand(range, "Sub", 1);
  Value* unrounded = operand(first, "Round", 0);
  Value* most = operand(high, "Max", 0);
  Value* least = operand(low, "Min", 0);
  if (!input || !most || !least || operand(unrounded, "Div", 0) != low ||
      operand(unrounded, "Div", 1) != step || !is_number(operand(step, "Div", 1), 255) ||
      !is_number(operand(high, "Max", 1), least_row_range) ||
      !is_number(operand(low, "Min", 1), 0) ||
      !reduces_rows(most->produced_by("ReduceMax"), input) ||
      !reduces_rows(least->produced_by("ReduceMin"), input) || !is_number(quantize.input(1), 1) ||
      !is_zero_byte(quantize.input(2)) || !quantize.output()) {
    return std::nullopt;
  }
  Match match{{&quantize}, input, step, first};
  for (const Value* value : {steps, divided, first, unrounded, step, range, high, low, most, least})
    match.quantizer.push_back(value->producer());
  return match;
}

/// Takes in the term for the rows' zero points. `first * step` joins the quantizer.
bool match_weight_sums(Product& product, Match& match) {
  const auto makes_low = [&](const ir::Use& use) {
    return partner_in(use.node, "Mul", match.first) == match.step;
  };
  const auto low = std::ranges::find_if(match.first->uses(), makes_low);
  if (low == match.first->uses().end()) return false;
  if (match.products.empty()) match.quantizer.push_back(low->node);
  product.weight_sums = product.extend_by_multiple("Add", low->node->output());
  return is_row(product.weight_sums, product.shape()[1]);
}

std::optional<Product> match_product(Node& matmul, Match& match) {
  const Tensor* weights = matmul.is("MatMulInteger") ? matmul.constant_input(1) : nullptr;
  if (!weights || !matmul.output() || !is_8_bit(weights->type()) || weights->shape().size() != 2 ||
      weights->size() == 0 || weights->shape()[0] > QuantizedConvolution::longest_sum ||
      (match.first ? matmul.input(2) && !is_zero_byte(matmul.input(2))
                   : matmul.input(2) != match.quantizer[0]->output(2))) {
    return std::nullopt;
  }
  Node* cast = matmul.output()->only_user();
  if (!cast || !cast->is("Cast") || !cast->output() ||
      cast->get_int("to", 0) != static_cast<int>(ElementType::float32)) {
    return std::nullopt;
  }
  Product product{{&matmul, cast}};
  product.scales = product.extend_by_multiple("Mul", match.step);
  if (!is_row(product.scales, 1) && !is_row(product.scales, weights->shape()[1]))
    return std::nullopt;
  const Tensor* zeros = matmul.constant_input(3);
  if (matmul.input(3) && (!zeros || zeros->type() != weights->type() ||
                          zeros->size() != product.scales->constant()->size())) {
    return std::nullopt;
  }
  if (match.first && !match_weight_sums(product, match)) return std::nullopt;
  return product;
}

std::optional<Match> with_products(Match match) {
  for (const ir::Use& use : match.quantizer[0]->output()->uses()) {
    const std::optional<Product> product = match_product(*use.node, match);
    if (!product) return std::nullopt;
    match.products.push_back(*product);
    if (product->shape()[0] != match.depth()) return std::nullopt;
  }
  if (match.products.empty() || !match.is_closed()) return std::nullopt;

  Match scaled = match;
  scaled.quantizer.push_back(match.input->producer());
  scaled.input = operand(match.input, "Mul", 0);
  scaled.factors = operand(match.input, "Mul", 1);
  const bool has_factors = match.first && scaled.input && is_row(scaled.factors, match.depth());
  return has_factors && scaled.is_closed() ? scaled : match;
}

void replace(Match match, ir::Rewriter& rewriter, Members& members) {
  const auto add = [&](const char* op, Node& before, const Nodes& nodes, ir::Facts facts,
                       const std::vector<Value*>& inputs, std::vector<ir::Attribute> attributes) {
    Node& fused = rewriter.add_node(before, engine_domain, op, inputs, std::move(attributes), 1);
    ir::Builder::set_name(fused, nodes[0]->name());
    for (const Node* node : nodes) members[fused.id()].push_back(static_cast<int>(node->id()));
    rewriter.set_facts(*fused.output(), std::move(facts));
    return fused.output();
  };
  Value* rows = add("QuantizeRows", *match.quantizer[0], match.quantizer, {ElementType::uint8},
                    {match.input, match.factors},
                    {{"depth", match.depth()}, {"by_row", std::int64_t{match.first != nullptr}}});
  for (Product& product : match.products) {
    const Value* result = product.result();
    if (is_row(partner_in(result->only_user(), "Add", result), product.shape()[1]))
      product.bias = product.extend("Add");
    const Node& matmul = *product.nodes[0];
    ir::Facts facts{ElementType::float32, product.result()->shape()};
    rewriter.replace(*product.result(),
                     *add("DynamicMatMul", *product.nodes.back(), product.nodes, std::move(facts),
                          {rows, matmul.input(1), product.scales, matmul.input(3), product.bias,
                           product.weight_sums},
                          {}));
  }
}

}  // namespace

void fuse_dynamic_products(ir::Module& module, Members& members) {
  ir::Rewriter rewriter(module);
  for (Node* node : module.graph().nodes()) {
    if (node->is_erased()) continue;
    std::optional<Match> match;
    if (node->is("DynamicQuantizeLinear")) match = match_by_tensor(*node);
    if (node->is("QuantizeLinear")) match = match_by_row(*node);
    if (match) match = with_products(*match);
    if (match) replace(*match, rewriter, members);
  }
}

}  // namespace ferry::cpu
