#include <vector>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/onnx/decode.h"

namespace ferry::ir {
namespace {

/// The nodes of the same graph whose outputs it reads, itself or in its nested graphs.
std::vector<Node*> sources_of(const Node& node) {
  std::vector<Node*> sources;
  const auto add_inputs = [&](const Node& reader) {
    for (const Value* input : reader.inputs()) {
      if (input && input->producer() && &input->graph() == &node.graph()) {
        sources.push_back(input->producer());
      }
    }
  };
  add_inputs(node);
  for (const Graph* nested : node.subgraphs()) {
    for (const Node* inner : nested->all_nodes()) add_inputs(*inner);
  }
  return sources;
}

}  // namespace

void link_in_order(Graph& graph, const std::vector<Node*>& nodes) {
  enum class State : std::uint8_t { waiting, open, placed };
  struct Frame {
    Node* node;
    std::vector<Node*> sources;
  };
  // A graph's nodes are made together, so their ids are consecutive.
  std::vector<State> states(nodes.size());
  const auto state = [&](const Node* node) -> State& {
    return states[node->id() - nodes[0]->id()];
  };
  std::vector<Frame> stack;
  const auto visit = [&](Node* node) {
    if (state(node) == State::open) {
      refuse("the graph has a cycle: {} depends on its own output; export the model again",
             describe(*node));
    }
    if (state(node) == State::placed) return;
    state(node) = State::open;
    stack.push_back({node, sources_of(*node)});
  };
  for (Node* root : nodes) {
    visit(root);
    while (!stack.empty()) {
      Frame& top = stack.back();
      if (top.sources.empty()) {
        state(top.node) = State::placed;
        Builder::link(*top.node, graph, nullptr);
        stack.pop_back();
      } else {
        Node* source = top.sources.back();
        top.sources.pop_back();
        visit(source);
      }
    }
  }
}

}  // namespace ferry::ir
