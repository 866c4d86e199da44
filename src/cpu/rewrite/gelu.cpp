// Exporters spell GELU in many orders, so it is known by its values: any few nodes that compute a
// function of one tensor are tried at some points.
#include <array>
#include <cmath>
#include <set>

#include "cpu/layers/activation.h"
#include "cpu/rewrite/contraction.h"

namespace ferry::cpu {
namespace {

constexpr std::array points = {-30.0, -6.0, -3.7, -2.7, -2.1, -1.3, -0.6, -0.1, 0.0,
                               0.2,   0.5,  1.0,  1.7,  2.6,  4.1,  9.0,  1e3};
constexpr std::size_t most_nodes = 12;

struct Function {
  ValueId argument = no_value;  ///< None for a constant.
  std::array<double, points.size()> values = points;
  std::set<int> nodes;
};

std::optional<double> evaluate(const std::string& op, std::size_t inputs, double a, double b) {
  if (inputs == 1 && op == "Erf") return std::erf(a);
  if (inputs == 1 && op == "Tanh") return std::tanh(a);
  if (inputs != 2) return std::nullopt;
  if (op == "Add") return a + b;
  if (op == "Mul") return a * b;
  if (op == "Div") return a / b;
  if (op == "Pow") return std::pow(a, b);
  return std::nullopt;
}

class Finder {
 public:
  explicit Finder(Contraction& graph) : graph_(graph) {}

  void visit(int index) {
    const Node& node = graph_.node(index);
    if (!evaluate(node.op, node.inputs.size(), 1, 1) || node.outputs.size() != 1 ||
        std::ranges::count(node.inputs, no_value) > 0) {
      return;
    }
    Function result = function_of(node.inputs.front());
    const Function second = function_of(node.inputs.back());
    if (result.argument == no_value) result.argument = second.argument;
    result.nodes.insert(second.nodes.begin(), second.nodes.end());
    if (result.argument == no_value || result.nodes.size() >= most_nodes ||
        (second.argument != no_value && second.argument != result.argument)) {
      return;
    }
    for (std::size_t i = 0; i < points.size(); ++i) {
      result.values[i] = *evaluate(node.op, node.inputs.size(), result.values[i], second.values[i]);
    }
    if (replace(index, result)) return;
    result.nodes.insert(index);
    functions_[node.outputs[0]] = std::move(result);
  }

 private:
  Function function_of(ValueId value) const {
    if (const auto found = functions_.find(value); found != functions_.end()) return found->second;
    const std::optional<float> constant = graph_.scalar(value);
    Function function{constant ? no_value : value};
    if (constant) function.values.fill(*constant);
    return function;
  }

  /// Whether nothing else reads what lies between the argument and the last node.
  bool is_closed(int last, const Function& function) const {
    return std::ranges::all_of(function.nodes, [&](int member) {
      const ValueId value = graph_.node(member).outputs[0];
      auto reads = std::ranges::count(graph_.node(last).inputs, value);
      for (const int reader : function.nodes)
        reads += std::ranges::count(graph_.node(reader).inputs, value);
      return reads == graph_.uses(value);
    });
  }

  bool replace(int last, const Function& function) {
    for (const Activation::Curve curve : {Activation::Curve::gelu, Activation::Curve::gelu_tanh}) {
      const auto agrees = [&](double x, double y) {
        return std::abs(apply({curve}, static_cast<float>(x)) - y) <= 1e-6 * (1 + std::abs(y));
      };
      if (!std::ranges::equal(points, function.values, agrees) || !is_closed(last, function))
        continue;
      const std::string approximate = curve == Activation::Curve::gelu ? "none" : "tanh";
      graph_.replace(last, {function.nodes.begin(), function.nodes.end()},
                     {graph_.node(last).name,
                      "Gelu",
                      {function.argument},
                      {},
                      {{"approximate", approximate}}});
      return true;
    }
    return false;
  }

  Contraction& graph_;
  std::map<ValueId, Function> functions_;
};

}  // namespace

void contract_gelu(Contraction& graph) {
  Finder finder(graph);
  for (int index = 0; index < graph.size(); ++index) finder.visit(index);
}

}  // namespace ferry::cpu
