#include <algorithm>
#include <vector>

#include "base/error.h"
#include "ir/rewriter.h"

namespace ferry::ir {
namespace {

class Checker {
 public:
  explicit Checker(const Module& module)
      : is_visible_(module.value_id_limit()), use_counts_(module.value_id_limit()) {}

  void check(const Graph& graph) {
    std::vector<const Value*> defined;
    const auto define = [&](const Value* value, const Node* producer) {
      expect(&value->graph() == &graph, *value, "is listed in a graph that is not its own");
      expect(value->producer() == producer, *value, "does not know its producer");
      expect(!is_visible_[value->id()], *value, "is defined twice");
      is_visible_[value->id()] = true;
      defined.push_back(value);
    };
    for (const Value* input : graph.required_inputs()) define(input, nullptr);
    for (const Value* initializer : graph.initializers()) define(initializer, nullptr);
    for (const Node* node : graph.nodes()) {
      if (node->is_erased() || &node->graph() != &graph) {
        fail_internally("the graph is broken: {} is listed where it does not belong",
                        describe(*node));
      }
      for (const Value* input : node->inputs()) {
        if (!input) continue;
        expect(is_visible_[input->id()], *input, "is read out of its scope by " + describe(*node));
        ++use_counts_[input->id()];
      }
      for (const Graph* nested : node->subgraphs()) check(*nested);
      for (const Value* output : node->outputs()) {
        if (output) define(output, node);
      }
    }
    for (const Value* output : graph.outputs()) {
      expect(is_visible_[output->id()] && &output->graph() == &graph && output->is_output(),
             *output, "is an output that its graph does not make");
    }
    for (const Value* value : defined) {
      const auto is_true = [&](const Use& use) { return use.node->input(use.index) == value; };
      expect(value->uses().size() == use_counts_[value->id()] &&
                 std::ranges::all_of(value->uses(), is_true),
             *value, "has a wrong list of uses");
      is_visible_[value->id()] = false;
    }
  }

 private:
  static void expect(bool holds, const Value& value, std::string_view fault) {
    if (!holds)
      fail_internally("the graph is broken: value {} \"{}\" {}", value.id(), value.name(), fault);
  }

  std::vector<bool> is_visible_;
  std::vector<std::size_t> use_counts_;
};

}  // namespace

void check_invariants(const Module& module) { Checker(module).check(module.graph()); }

}  // namespace ferry::ir
