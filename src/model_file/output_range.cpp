// Interval arithmetic over the operators that may follow a model's last activation.
#include "model_file/output_range.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <map>
#include <numeric>

#include "base/elements.h"

namespace ferry {
namespace {

using Range = OutputRange;
using ir::Node;
using ir::Value;

constexpr Range probabilities = {.least = 0, .most = 1, .is_of_probabilities = true};

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

/// Each result is one of the first input's elements, or lies between some of them.
bool keeps_range(std::string_view op) {
  return is_among(op, {"AveragePool",
                       "Cast",
                       "CastLike",
                       "Compress",
                       "DepthToSpace",
                       "DequantizeLinear",
                       "Dropout",
                       "Expand",
                       "Flatten",
                       "Gather",
                       "GatherElements",
                       "GatherND",
                       "GlobalAveragePool",
                       "GlobalMaxPool",
                       "Identity",
                       "MaxPool",
                       "QuantizeLinear",
                       "ReduceMax",
                       "ReduceMean",
                       "ReduceMin",
                       "Reshape",
                       "Resize",
                       "RoiAlign",
                       "Slice",
                       "SpaceToDepth",
                       "Split",
                       "Squeeze",
                       "Tile",
                       "TopK",
                       "Transpose",
                       "Unsqueeze",
                       "Upsample"});
}

Range spanning(std::initializer_list<double> ends) {
  Range range{INFINITY, -INFINITY};
  for (double end : ends) {
    if (std::isnan(end)) end = 0;  // Zero times a value with no bound.
    range.least = std::min(range.least, end);
    range.most = std::max(range.most, end);
  }
  return range;
}

Range product_of(const Range& a, const Range& b) {
  return spanning({a.least * b.least, a.least * b.most, a.most * b.least, a.most * b.most});
}

Range reciprocal_of(const Range& x) {
  if (x.least >= 0) return {1 / x.most, 1 / (x.least + 0.0)};
  return x.most < 0 ? Range{1 / x.most, 1 / x.least} : Range();
}

/// A constant's elements, unless they are many: weights are not read. An initializer counts even if
/// an input may override it, since old files list them all as inputs.
std::optional<Tensor> small_constant(const Value* value) {
  constexpr std::size_t most_bytes = 1 << 16;
  if (!value) return std::nullopt;
  std::optional<Tensor> tensor = value->initializer() ? value->initializer()->dense : std::nullopt;
  if (value->constant()) tensor = *value->constant();
  const Node* constant = value->produced_by("Constant");
  if (const auto* real = constant ? constant->get<float>("value_float") : nullptr)
    tensor = Tensor::view(real, {});
  return tensor && tensor->size() > 0 && tensor->byte_size() <= most_bytes ? tensor : std::nullopt;
}

class Prover {
 public:
  Range range_of(const Value* value) {
    constexpr int longest_chain = 200;
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    if (!value || depth_ == longest_chain) return {};
    ++depth_;
    const Range range = of_value(*value);
    --depth_;
    return known_[value] = range;
  }

 private:
  Range of_value(const Value& value) {
    if (const std::optional<Tensor> constant = small_constant(&value)) {
      const auto [least, most] = std::ranges::minmax(to_doubles(*constant));
      return {least, most};
    }
    const Node* node = value.producer();
    if (!node) return {};
    const std::size_t place = std::ranges::find(node->outputs(), &value) - node->outputs().begin();
    if (!node->is("If"))
      return place == 0 || node->is("Split") || node->is("Loop") ? of_node(*node) : Range();
    std::vector<Value*> results;
    for (const ir::Graph* branch : node->subgraphs()) {
      if (place < branch->outputs().size()) results.push_back(branch->outputs()[place]);
    }
    return any_of(results, "If");
  }

  Range input(const Node& node, std::size_t index) { return range_of(node.input(index)); }

  /// An input in new opsets, and an attribute in old ones.
  Range setting(const Node& node, std::size_t index, const char* name, float otherwise) {
    if (node.input(index)) return input(node, index);
    const double value = node.get_float(name, otherwise);
    return {value, value};
  }

  Range of_node(const Node& node) {
    const std::string op = qualified_op(node);
    if (op == "Softmax" || op == "com.microsoft::QLinearSoftmax") {
      return {.least = 0, .most = 1, .is_softmax = true, .is_of_probabilities = true};
    }
    if (op == "LogSoftmax") return {.most = 0, .is_softmax = true, .is_logarithm = true};
    if (op == "ArgMax") return {.least = 0, .is_index = true};
    if (is_among(op, {"Sigmoid", "HardSigmoid", "Hardmax", "com.microsoft::QLinearSigmoid", "And",
                      "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Not", "Or"})) {
      return probabilities;
    }
    if (keeps_range(op)) return input(node, 0);
    if (op == "Concat" || op == "Mean") return any_of(node.inputs(), op);
    if (op == "Where") return any_of({node.input(1), node.input(2)}, op);
    if (op == "Exp" || op == "Log") return exp_or_log(node);
    if (!node.is_standard() || is_among(op, {"Loop", "Scan", "LpNormalization"})) {
      // Fused layers are ONNX Runtime's, and no more bounded than the plain ones.
      return {.is_hidden = !op.starts_with("com.microsoft")};
    }
    std::optional<Range> range = arithmetic(node);
    // A layer with weights of either sign makes logits anew, whatever it is given.
    const bool is_layer = is_among(op, {"Einsum", "Gemm", "MatMul"});
    if (!range || (is_layer && range->least < 0)) return {};
    range->is_of_probabilities = true;
    for (const Value* operand : node.inputs()) {
      if (!operand) continue;
      const Range part = range_of(operand);
      range->is_hidden |= part.is_hidden;
      range->is_of_probabilities &= part.is_of_probabilities || small_constant(operand);
    }
    return *range;
  }

  Range any_of(const std::vector<Value*>& values, std::string_view op) {
    if (values.empty()) return {};
    Range all = range_of(values.front());
    for (const Value* value : std::span(values).subspan(1)) {
      const Range one = range_of(value);
      all = {std::min(all.least, one.least),
             std::max(all.most, one.most),
             all.is_hidden || one.is_hidden,
             all.is_softmax && one.is_softmax && op != "Concat",
             all.is_logarithm && one.is_logarithm && op != "Mean",
             all.is_of_probabilities && one.is_of_probabilities};
    }
    return all;
  }

  Range exp_or_log(const Node& node) {
    const Range x = input(node, 0);
    if (node.op() == "Exp") {
      return {.least = std::exp(x.least),
              .most = std::exp(x.most),
              .is_softmax = x.is_softmax && x.is_logarithm,
              .is_of_probabilities = x.is_logarithm};
    }
    if (!x.is_probability()) return {};
    return {.most = 0, .is_softmax = x.is_softmax, .is_logarithm = true};
  }

  std::optional<Range> arithmetic(const Node& node) {
    const std::string& op = node.op();
    if (is_among(op, {"Tanh", "Erf", "Softsign", "Sin", "Cos"})) return Range{-1, 1};
    if (op == "Conv") return blurred(node);
    if (is_among(op, {"Add", "Sum", "Max", "Min"})) return combined(node);
    if (!is_among(op, {"Abs", "Clip", "Div", "Einsum", "Gemm", "GridSample", "MatMul", "Mul", "Neg",
                       "Pad", "Pow", "Reciprocal", "ReduceProd", "ReduceSum", "Relu", "Round",
                       "Sqrt", "Sub"})) {
      return std::nullopt;
    }
    const Range x = input(node, 0);
    if (op == "Mul") return product_of(x, input(node, 1));
    if (op == "Div") return quotient(node);
    if (op == "Reciprocal") return reciprocal_of(x);
    if (op == "Neg") return Range{-x.most, -x.least};
    if (op == "Sub") return Range{x.least - input(node, 1).most, x.most - input(node, 1).least};
    if (op == "Abs") return Range{0, std::max(-x.least, x.most)};
    if (op == "Relu") return Range{std::max(x.least, 0.0), std::max(x.most, 0.0)};
    if (op == "Round") return Range{std::floor(x.least), std::ceil(x.most)};
    if (op == "GridSample") return spanning({x.least, x.most, 0});
    if (op == "Pad") {
      const Range fill = setting(node, 2, "value", 0);
      return spanning({x.least, x.most, fill.least, fill.most});
    }
    if (op == "Clip") {
      const Range low = setting(node, 1, "min", -INFINITY),
                  high = setting(node, 2, "max", INFINITY);
      return Range{std::min(std::max(x.least, low.least), high.least),
                   std::min(std::max(x.most, low.most), high.most)};
    }
    if (x.least < 0) return Range();
    if (op == "Sqrt") return Range{std::sqrt(x.least), std::sqrt(x.most)};
    if (op == "Gemm")
      return input(node, 1).least < 0 || setting(node, 2, "", 0).least < 0 ? Range() : Range{0};
    if (op == "Einsum" || op == "MatMul") return input(node, 1).least < 0 ? Range() : Range{0};
    const bool shrinks = op == "ReduceProd" || (op == "Pow" && input(node, 1).least >= 0);
    return shrinks && x.is_probability() ? probabilities : Range{0};
  }

  Range combined(const Node& node) {
    Range all = input(node, 0);
    const auto join = [&](double a, double b) {
      return node.op() == "Max" ? std::max(a, b) : node.op() == "Min" ? std::min(a, b) : a + b;
    };
    for (std::size_t i = 1; i < node.inputs().size(); ++i) {
      all = {join(all.least, input(node, i).least), join(all.most, input(node, i).most)};
    }
    return all;
  }

  /// A softmax or a sigmoid that is spelled out divides a part by the whole.
  Range quotient(const Node& node) {
    const Range part = input(node, 0), whole = input(node, 1);
    const Node* sum = node.input(1) ? node.input(1)->producer() : nullptr;
    const bool holds_part = sum && is_among(sum->op(), {"Add", "ReduceSum", "Sum"}) &&
                            std::ranges::count(sum->inputs(), node.input(0)) > 0;
    const auto is_positive = [&](const Value* term) { return range_of(term).least >= 0; };
    if (holds_part && part.least >= 0 &&
        (sum->is("ReduceSum") || std::ranges::all_of(sum->inputs(), is_positive))) {
      return {.least = 0, .most = 1, .is_softmax = sum->is("ReduceSum")};
    }
    Range range = product_of(part, reciprocal_of(whole));
    range.is_hidden = holds_part;
    return range;
  }

  /// A convolution with no negative weight and no bias is a weighted pool.
  std::optional<Range> blurred(const Node& node) {
    if (node.input(2) || input(node, 1).least < 0) return std::nullopt;
    const std::optional<Tensor> weights = small_constant(node.input(1));
    if (!weights || weights->shape().empty()) return std::nullopt;
    const std::vector<double> values = to_doubles(*weights);
    const std::ptrdiff_t filter_size = std::ssize(values) / weights->shape()[0];
    double gain = 0;
    for (auto filter = values.begin(); filter != values.end(); filter += filter_size) {
      gain = std::max(gain, std::accumulate(filter, filter + filter_size, 0.0));
    }
    return product_of(input(node, 0), {0, gain});
  }

  std::map<const Value*, Range> known_;
  int depth_ = 0;
};

}  // namespace

bool OutputRange::is_probability() const {
  constexpr double rounding = 2e-3;  // Of weights that sum to 1, in float16.
  return least >= -rounding && most <= 1 + rounding;
}

OutputRange prove_range(const ir::Value& output) { return Prover().range_of(&output); }

}  // namespace ferry
