// Interval arithmetic over the operators that may follow a model's last activation.
#include "model_file/output_range.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <numeric>

#include "base/elements.h"

namespace ferry {
namespace {

using Range = OutputRange;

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

class Prover {
 public:
  explicit Prover(const std::function<ValueOrigin(const std::string&)>& origin_of)
      : origin_of_(origin_of) {}

  Range range_of(const std::string& value) {
    constexpr int longest_chain = 200;
    if (const auto found = known_.find(value); found != known_.end()) return found->second;
    if (depth_ == longest_chain) return {};
    known_[value] = {};  // A damaged graph may have a cycle.
    const ValueOrigin origin = origin_of_(value);
    ++depth_;
    const Range range = origin.constant ? of_constant(*origin.constant) : of_node(origin);
    --depth_;
    return known_[value] = range;
  }

 private:
  static Range of_constant(const Tensor& constant) {
    if (constant.size() == 0 || constant.byte_size() > most_constant_bytes) return {};
    const auto [least, most] = std::ranges::minmax(to_doubles(constant));
    return {least, most};
  }

  static bool has_input(const ValueOrigin& node, std::size_t index) {
    return index < node.inputs.size() && !node.inputs[index].empty();
  }

  Range input(const ValueOrigin& node, std::size_t index) {
    return has_input(node, index) ? range_of(node.inputs[index]) : Range();
  }

  /// An input in new opsets, and an attribute in old ones.
  Range setting(const ValueOrigin& node, std::size_t index, const char* name, double otherwise) {
    if (has_input(node, index)) return input(node, index);
    const double value = node.attributes.contains(name) ? node.attributes.at(name) : otherwise;
    return {value, value};
  }

  Range of_node(const ValueOrigin& node) {
    const std::string& op = node.op;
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
    if (is_among(op, {"Concat", "If", "Mean", "Where"})) return any_of_inputs(node);
    if (op == "Exp" || op == "Log") return exp_or_log(node);
    if (op.find("::") != std::string::npos || is_among(op, {"Loop", "Scan", "LpNormalization"})) {
      // Fused layers are ONNX Runtime's, and no more bounded than the plain ones.
      return {.is_hidden = !op.starts_with("com.microsoft")};
    }
    std::optional<Range> range = arithmetic(node);
    // A layer with weights of either sign makes logits anew, whatever it is given.
    const bool is_layer = is_among(op, {"Einsum", "Gemm", "MatMul"});
    if (!range || (is_layer && range->least < 0)) return {};
    range->is_of_probabilities = true;
    for (const std::string& name : node.inputs) {
      if (name.empty()) continue;
      const Range part = range_of(name);
      range->is_hidden |= part.is_hidden;
      range->is_of_probabilities &= part.is_of_probabilities || is_constant(name);
    }
    return *range;
  }

  bool is_constant(const std::string& value) const {
    return origin_of_(value).constant.has_value();
  }

  Range any_of_inputs(const ValueOrigin& node) {
    const std::size_t first = node.op == "Where" ? 1 : 0;
    Range all = input(node, first);
    for (std::size_t i = first + 1; i < node.inputs.size(); ++i) {
      const Range one = input(node, i);
      all = {std::min(all.least, one.least),
             std::max(all.most, one.most),
             all.is_hidden || one.is_hidden,
             all.is_softmax && one.is_softmax && node.op != "Concat",
             all.is_logarithm && one.is_logarithm && node.op != "Mean",
             all.is_of_probabilities && one.is_of_probabilities};
    }
    return all;
  }

  Range exp_or_log(const ValueOrigin& node) {
    const Range x = input(node, 0);
    if (node.op == "Exp") {
      return {.least = std::exp(x.least),
              .most = std::exp(x.most),
              .is_softmax = x.is_softmax && x.is_logarithm,
              .is_of_probabilities = x.is_logarithm};
    }
    if (!x.is_probability()) return {};
    return {.most = 0, .is_softmax = x.is_softmax, .is_logarithm = true};
  }

  std::optional<Range> arithmetic(const ValueOrigin& node) {
    const std::string& op = node.op;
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

  Range combined(const ValueOrigin& node) {
    Range all = input(node, 0);
    const auto join = [&](double a, double b) {
      return node.op == "Max" ? std::max(a, b) : node.op == "Min" ? std::min(a, b) : a + b;
    };
    for (std::size_t i = 1; i < node.inputs.size(); ++i) {
      all = {join(all.least, input(node, i).least), join(all.most, input(node, i).most)};
    }
    return all;
  }

  /// A softmax or a sigmoid that is spelled out divides a part by the whole.
  Range quotient(const ValueOrigin& node) {
    const Range part = input(node, 0), whole = input(node, 1);
    if (node.inputs.size() != 2) return {};
    const ValueOrigin sum = origin_of_(node.inputs[1]);
    const bool holds_part = is_among(sum.op, {"Add", "ReduceSum", "Sum"}) &&
                            std::ranges::count(sum.inputs, node.inputs[0]) > 0;
    const auto is_positive = [&](const std::string& name) { return range_of(name).least >= 0; };
    if (holds_part && part.least >= 0 &&
        (sum.op == "ReduceSum" || std::ranges::all_of(sum.inputs, is_positive))) {
      return {.least = 0, .most = 1, .is_softmax = sum.op == "ReduceSum"};
    }
    Range range = product_of(part, reciprocal_of(whole));
    range.is_hidden = holds_part;
    return range;
  }

  /// A convolution with no negative weight and no bias is a weighted pool.
  std::optional<Range> blurred(const ValueOrigin& node) {
    if (!has_input(node, 1) || has_input(node, 2) || input(node, 1).least < 0) return std::nullopt;
    const std::optional<Tensor> weights = origin_of_(node.inputs[1]).constant;
    if (!weights || weights->shape().empty()) return std::nullopt;
    const std::vector<double> values = to_doubles(*weights);
    const std::ptrdiff_t filter_size = std::ssize(values) / weights->shape()[0];
    double gain = 0;
    for (auto filter = values.begin(); filter != values.end(); filter += filter_size) {
      gain = std::max(gain, std::accumulate(filter, filter + filter_size, 0.0));
    }
    return product_of(input(node, 0), {0, gain});
  }

  const std::function<ValueOrigin(const std::string&)>& origin_of_;
  std::map<std::string, Range> known_;
  int depth_ = 0;
};

}  // namespace

bool OutputRange::is_probability() const {
  constexpr double rounding = 2e-3;  // Of weights that sum to 1, in float16.
  return least >= -rounding && most <= 1 + rounding;
}

OutputRange prove_range(const std::string& output,
                        const std::function<ValueOrigin(const std::string&)>& origin_of) {
  return Prover(origin_of).range_of(output);
}

}  // namespace ferry
