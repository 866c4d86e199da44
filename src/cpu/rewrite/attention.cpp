// MatMul(Softmax(MatMul(Q, K) + mask), V), with constant factors on Q, K or their product, and
// perhaps the Where(IsNaN(p), 0, p) that PyTorch puts after the Softmax.
#include <cmath>

#include "cpu/rewrite/contraction.h"

namespace ferry::cpu {
namespace {

constexpr int no_node = Contraction::no_node;

/// Walks back from the last MatMul.
class Match {
 public:
  explicit Match(const Contraction& graph) : graph_(graph) {}

  std::optional<Node> attention_ending_at(const Node& last) {
    const Node* softmax = take_softmax(last.input(0));
    if (softmax == nullptr || !softmax->attributes.contains("axis")) return std::nullopt;
    ValueId scores = softmax->input(0);
    ValueId mask = no_value;
    if (const Node* sum = take(scores, "Add")) {
      const int side = Match(graph_).take_product(sum->input(0)) != nullptr ? 0 : 1;
      scores = sum->input(side);
      mask = sum->input(1 - side);
    }
    const Node* product = take_product(scores);
    if (product == nullptr) return std::nullopt;
    std::vector inputs{take_factors(product->input(0)), take_factors(product->input(1)),
                       last.input(1)};
    if (mask != no_value) inputs.push_back(mask);
    if (!std::isnormal(scale_)) return std::nullopt;
    return Node{softmax->name,
                "ferry.Attention",
                inputs,
                {},
                {{"axis", softmax->attributes.at("axis")},
                 {"scale", scale_},
                 {"zeroes_nan", std::int64_t{zeroes_nan_}}}};
  }

  const std::vector<int>& taken() const { return taken_; }

 private:
  const Node* take(ValueId value, std::string_view op, int uses = 1) {
    const int index = graph_.maker(value, op, uses);
    if (index == no_node) return nullptr;
    taken_.push_back(index);
    return &graph_.node(index);
  }

  const Node* take_softmax(ValueId value) {
    const Node* choice = take(value, "Where");
    if (choice == nullptr) return take(value, "Softmax");
    const Node* test = take(choice->input(0), "IsNaN");
    zeroes_nan_ = test != nullptr && test->input(0) == choice->input(2) &&
                  graph_.scalar(choice->input(1)) == 0;
    return zeroes_nan_ ? take(choice->input(2), "Softmax", 2) : nullptr;
  }

  const Node* take_product(ValueId value) { return take(take_factors(value), "MatMul"); }

  /// Gives what the factors multiply.
  ValueId take_factors(ValueId value) {
    while (true) {
      const bool divides = graph_.maker(value, "Div") != no_node;
      const int index = graph_.maker(value, divides ? "Div" : "Mul");
      if (index == no_node) return value;
      const Node& node = graph_.node(index);
      const int side = divides || graph_.scalar(node.input(1)) ? 1 : 0;
      const std::optional<float> factor = graph_.scalar(node.input(side));
      if (!factor) return value;
      scale_ = divides ? scale_ / *factor : scale_ * *factor;
      taken_.push_back(index);
      value = node.input(1 - side);
    }
  }

  const Contraction& graph_;
  std::vector<int> taken_;
  float scale_ = 1;
  bool zeroes_nan_ = false;
};

}  // namespace

void contract_attention(Contraction& graph) {
  for (int index = 0; index < graph.size(); ++index) {
    if (graph.node(index).op != "MatMul") continue;
    Match match(graph);
    if (std::optional<Node> attention = match.attention_ending_at(graph.node(index))) {
      graph.replace(index, match.taken(), *std::move(attention));
    }
  }
}

}  // namespace ferry::cpu
