#include "inspect/flops.h"

#include <algorithm>
#include <map>

#include "analysis/onnx/standard.h"

namespace ferry::inspection {
namespace {

using ir::Node;

/// Thrown by Sizes, so that each formula can be written as if every shape were known.
struct UnknownShape {};

double product(const Shape& shape) {
  double result = 1;
  for (const std::int64_t size : shape) result *= static_cast<double>(size);
  return result;
}

struct Sizes {
  const Node& node;
  const ShapeOf& shape_of;

  Shape shape(const ir::Value* value) const {
    std::optional<Shape> found = value ? shape_of(*value) : std::nullopt;
    if (!found) throw UnknownShape();
    return std::move(*found);
  }
  double in(std::size_t input) const { return product(shape(node.input(input))); }
  double out() const { return product(shape(node.output())); }

  double axis(std::size_t input, std::int64_t index) const {
    const Shape sizes = shape(node.input(input));
    if (index < 0) index += std::ssize(sizes);
    if (index < 0 || index >= std::ssize(sizes)) throw UnknownShape();
    return static_cast<double>(sizes[index]);
  }
  /// The elements of an input for each index of its first axis.
  double row(std::size_t input) const { return in(input) / std::max(axis(input, 0), 1.0); }
};

double einsum(const Sizes& s) {
  std::string equation = s.node.get_string("equation", "");
  std::erase(equation, ' ');
  equation = equation.substr(0, equation.find("->")) + ",";
  std::map<char, double> letters;
  double broadcast = 1;
  for (std::size_t input = 0, start = 0; start < equation.size(); ++input) {
    const std::string term = equation.substr(start, equation.find(',', start) - start);
    start += term.size() + 1;
    const std::size_t dots = term.find("...");
    double rest = s.in(input);
    for (std::size_t i = 0; i < term.size(); ++i) {
      if (term[i] == '.') continue;
      const auto index = static_cast<std::int64_t>(i);
      const double size = s.axis(input, i > dots ? index - std::ssize(term) : index);
      letters[term[i]] = std::max(letters[term[i]], size);
      rest /= std::max(size, 1.0);
    }
    broadcast = std::max(broadcast, rest);
  }
  for (const auto& [letter, size] : letters) broadcast *= size;
  return (s.node.inputs().size() > 1 ? 2 : 1) * broadcast;
}

/// Each step multiplies by every weight of W and R once.
double recurrent(const Sizes& s) { return 2 * s.axis(0, 0) * s.axis(0, 1) * (s.in(1) + s.in(2)); }

double attention(const Sizes& s) {
  const double keys = s.axis(1, -2) + (s.node.input(4) ? s.axis(4, -2) : 0);
  return 2 * keys * (s.in(0) + s.out());
}

using Formula = double (*)(const Sizes&);

const std::map<std::string_view, Formula>& formulas() {
  static const auto table = [] {
    std::map<std::string_view, Formula> all;
    const auto add = [&](std::initializer_list<std::string_view> ops, Formula formula) {
      for (const std::string_view op : ops) all[op] = formula;
    };
    add({"Conv", "ConvInteger", "DeformConv", "FusedConv"},
        [](const Sizes& s) { return 2 * s.out() * s.row(1); });
    add({"QLinearConv"}, [](const Sizes& s) { return 2 * s.out() * s.row(3); });
    add({"ConvTranspose"}, [](const Sizes& s) { return 2 * s.in(0) * s.row(1); });
    add({"MatMul", "MatMulInteger", "QLinearMatMul", "MatMulNBits", "DynamicQuantizeMatMul",
         "MatMulIntegerToFloat"},
        [](const Sizes& s) { return 2 * s.out() * s.axis(0, -1); });
    add({"Gemm", "FusedGemm", "QGemm", "FusedMatMul"}, [](const Sizes& s) {
      return 2 * s.out() * s.axis(0, s.node.get_int("transA", 0) != 0 ? -2 : -1);
    });
    add({"Einsum"}, einsum);
    add({"LSTM", "GRU", "RNN"}, recurrent);
    add({"MaxPool", "AveragePool", "LpPool"},
        [](const Sizes& s) { return s.out() * product(s.node.get_ints("kernel_shape")); });
    add({"BatchNormalization"}, [](const Sizes& s) { return 2 * s.out(); });
    add({"LayerNormalization", "InstanceNormalization", "GroupNormalization", "RMSNormalization",
         "Softmax", "LogSoftmax"},
        [](const Sizes& s) { return 5 * s.out(); });
    add({"GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool", "ArgMax", "ArgMin", "TopK"},
        [](const Sizes& s) { return s.in(0); });
    // These only move, convert or describe elements.
    add({"Cast",     "CastLike",  "Concat",       "Constant",     "ConstantOfShape",
         "Dropout",  "Expand",    "Flatten",      "Gather",       "GatherElements",
         "GatherND", "Identity",  "If",           "Loop",         "Scan",
         "Pad",      "Range",     "Reshape",      "ScatterND",    "ScatterElements",
         "Shape",    "Size",      "Slice",        "Split",        "Squeeze",
         "Tile",     "Transpose", "DepthToSpace", "SpaceToDepth", "Unsqueeze"},
        [](const Sizes&) { return 0.0; });
    return all;
  }();
  return table;
}

}  // namespace

std::optional<double> count_flops(const Node& node, const ShapeOf& shape_of) {
  const Sizes sizes{node, shape_of};
  const bool is_defined = analysis::has_schema(node);
  try {
    const auto formula = formulas().find(node.op());
    if (formula != formulas().end() && (is_defined || node.domain() == "com.microsoft")) {
      return formula->second(sizes);
    }
    if (!is_defined) return std::nullopt;
    if (node.op().find("Sequence") != std::string::npos) return 0;
    if (node.is("Attention")) return attention(sizes);
    return node.op().starts_with("Reduce") ? sizes.in(0) : sizes.out();
  } catch (const UnknownShape&) {
    return std::nullopt;
  }
}

}  // namespace ferry::inspection
