#include "cpu/schedule/expand_qlinear.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/rewriter.h"

namespace ferry::cpu {
namespace {

using ir::Node;
using ir::Value;
using Values = std::vector<Value*>;

/// A quantized tensor is three inputs in a row: its integers, its scale and its zero point.
struct QLinear {
  std::string_view name;
  std::string_view float_op;
  std::size_t first_operand;
  std::size_t operands;      ///< 0 for as many as follow.
  std::size_t output_scale;  ///< The zero point follows it.
  std::size_t bias = 0;      ///< 0 for none.
};

constexpr QLinear all_qlinear[] = {
    {"QLinearConv", "Conv", 0, 2, 6, 8},
    {"QLinearMatMul", "MatMul", 0, 2, 6},
    {"com.microsoft::QGemm", "Gemm", 0, 2, 7, 6},
    {"com.microsoft::QLinearAdd", "Add", 0, 2, 6},
    {"com.microsoft::QLinearMul", "Mul", 0, 2, 6},
    {"com.microsoft::QLinearSigmoid", "Sigmoid", 0, 1, 3},
    {"com.microsoft::QLinearLeakyRelu", "LeakyRelu", 0, 1, 3},
    {"com.microsoft::QLinearSoftmax", "Softmax", 0, 1, 3},
    {"com.microsoft::QLinearAveragePool", "AveragePool", 0, 1, 3},
    {"com.microsoft::QLinearGlobalAveragePool", "GlobalAveragePool", 0, 1, 3},
    {"com.microsoft::QLinearConcat", "Concat", 2, 0, 0},
    {"com.microsoft::QLinearWhere", "Where", 1, 2, 7},
};

class Expansion {
 public:
  Expansion(Node& node, ir::Rewriter& rewriter) : node_(node), rewriter_(rewriter) {}

  void expand() {
    const std::string op = qualified_op(node_);
    const auto* found = std::ranges::find(all_qlinear, op, &QLinear::name);
    if (found != std::end(all_qlinear)) expand(*found);
    if (op == "MaxPool") expand_pool();
    if (op == "com.microsoft::MatMulIntegerToFloat" && has({0, 1, 2, 3})) {
      multiply({in(0), in(1), in(4), in(5)}, in(2), in(3), in(6));
    }
    if (op == "com.microsoft::DynamicQuantizeMatMul" && has({0, 1, 2})) {
      const Node& bytes = rewriter_.add_node(node_, "", "DynamicQuantizeLinear", {in(0)}, {}, 3);
      multiply({bytes.output(0), in(1), bytes.output(2), in(3)}, bytes.output(1), in(2), in(4));
    }
  }

 private:
  Value* in(std::size_t index) const { return node_.input(index); }
  bool has(std::initializer_list<std::size_t> indices) const {
    return std::ranges::all_of(indices, [&](std::size_t index) { return in(index) != nullptr; });
  }

  Value* add(std::string_view op, const Values& inputs,
             std::vector<ir::Attribute> attributes = {}) {
    Value* result = rewriter_.add(node_, op, inputs, std::move(attributes));
    ir::Builder::set_name(*result->producer(), node_.name());
    return result;
  }

  /// The axis of an operand's scales, if it has several.
  std::int64_t axis_of(const QLinear& form, std::size_t operand) const {
    if (operand == 0) return -2;
    return form.float_op == "Conv" || node_.get_int("transB", 0) != 0 ? 0 : -1;
  }

  void expand(const QLinear& form) {
    const std::size_t count = form.operands > 0 ? form.operands : node_.inputs().size() / 3;
    const bool gives_floats = form.float_op == "Gemm" && !in(form.output_scale);
    if ((!gives_floats && !has({form.output_scale, form.output_scale + 1})) || !in(0) ||
        node_.get_int("channels_last", 0) != 0 ||
        (node_.get_int("opset", rewriter_.opset()) < 13) != (rewriter_.opset() < 13)) {
      return;
    }
    for (std::size_t i = 0, first = form.first_operand; i < count; ++i, first += 3) {
      if (!has({first, first + 1}) || in(first + 1)->rank() > 1) return;
    }

    Values inputs;
    if (form.float_op == "Where") inputs.push_back(in(0));
    for (std::size_t i = 0, first = form.first_operand; i < count; ++i, first += 3) {
      inputs.push_back(add("DequantizeLinear", {in(first), in(first + 1), in(first + 2)},
                           {{"axis", axis_of(form, i)}}));
    }
    std::vector<ir::Attribute> attributes = node_.attributes();
    std::erase_if(attributes, [](const ir::Attribute& each) {
      return each.name == "channels_last" || each.name == "opset";
    });
    if (form.bias != 0 && in(form.bias)) {
      inputs.push_back(add("DequantizeLinear", {in(form.bias), add("Mul", {in(1), in(4)})},
                           {{"axis", std::int64_t{-1}}}));
      if (form.float_op == "Gemm") attributes.push_back({"beta", node_.get_float("alpha", 1)});
    }
    Value* result = add(form.float_op, inputs, std::move(attributes));
    if (!gives_floats)
      result = add("QuantizeLinear", {result, in(form.output_scale), in(form.output_scale + 1)});
    rewriter_.replace(*node_.output(), *result);
  }

  /// Between QLinear operators, a MaxPool reads the integers themselves.
  void expand_pool() {
    const Node* quantize = in(0) ? in(0)->produced_by("QuantizeLinear") : nullptr;
    const Tensor* scale = quantize ? quantize->constant_input(1) : nullptr;
    if (!scale || scale->size() != 1 || scale->type() != ElementType::float32 ||
        !(scale->values<float>()[0] > 0) || !quantize->constant_input(2) || node_.output(1)) {
      return;
    }
    Value* floats = add("DequantizeLinear", {in(0), quantize->input(1), quantize->input(2)});
    Value* pooled = add("MaxPool", {floats}, node_.attributes());
    rewriter_.replace(*node_.output(),
                      *add("QuantizeLinear", {pooled, quantize->input(1), quantize->input(2)}));
  }

  void multiply(const Values& integers, Value* scale, Value* weight_scales, Value* bias) {
    Value* sums = add("Cast", {add("MatMulInteger", integers)},
                      {{"to", static_cast<std::int64_t>(ElementType::float32)}});
    Value* result = add("Mul", {sums, add("Mul", {scale, weight_scales})});
    rewriter_.replace(*node_.output(), bias ? *add("Add", {result, bias}) : *result);
  }

  Node& node_;
  ir::Rewriter& rewriter_;
};

}  // namespace

void expand_qlinear(ir::Module& module) {
  ir::Rewriter rewriter(module);
  for (Node* node : module.graph().all_nodes()) {
    if (!node->is_erased() && node->output()) Expansion(*node, rewriter).expand();
  }
}

}  // namespace ferry::cpu
