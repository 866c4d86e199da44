// Exporters work out the same few sizes afresh at every layer. Inference knows each such value as
// a list of expressions, so it can be had from an earlier value in place of being computed again.
#include <algorithm>
#include <memory>
#include <unordered_map>

#include "passes/simplify/rule.h"

namespace ferry::passes {
namespace {

/// Its elements, if each is known and some are symbolic.
const Dims* symbolic_elements(const Value& value) {
  const auto& elements = value.facts().elements;
  const bool is_symbolic = elements && std::ranges::all_of(*elements, &Dim::is_known) &&
                           !std::ranges::all_of(*elements, &Dim::is_number);
  return is_symbolic ? &*elements : nullptr;
}

/// Whether it is cheap arithmetic on sizes that will go when `user` does.
bool dies_with(const Value* value, const Node& user) {
  return value && value->producer() && value->only_user() == &user && value->facts().elements &&
         !value->produced_by("Shape");
}

class ShapeValues {
 public:
  Outcome share(Node& node, Rewriter& rewriter) {
    Value* value = node.outputs().size() == 1 ? node.output() : nullptr;
    const Dims* elements = value ? symbolic_elements(*value) : nullptr;
    if (!elements) return no_match();
    std::uint64_t key = value->shape()->size() * 64 + static_cast<int>(*value->type());
    for (const Dim& element : *elements) key = key * 31 + element.hash();

    Value*& earlier = by_elements_[key];
    if (earlier && earlier->is_available_at(node) && earlier->type() == value->type() &&
        earlier->shape() == value->shape() && earlier->facts().elements == *elements) {
      if (Rewriter::needs_identity(*value, *earlier)) return no_match();
      rewriter.replace(*value, *earlier);
      return rewritten();
    }
    earlier = value;
    if (node.is("Shape")) {
      for (const Dim& size : *elements) {
        Value*& holder = shapes_[size.hash()];
        if (!holder || !holder->is_available_at(node) ||
            holder->dim(0).number() < std::ssize(*elements)) {
          holder = value;
        }
      }
    }
    return no_match();
  }

  /// Concat(Unsqueeze(Gather(s, 0)), Unsqueeze(Gather(s, 2))) = Gather(s, [0, 2])
  Outcome pick(Node& node, Rewriter& rewriter) {
    Value* value = node.output();
    const Dims* elements = symbolic_elements(*value);
    if (!elements || value->type() != ElementType::int64 || value->rank() != 1 ||
        std::ranges::none_of(node.inputs(), [&](Value* input) { return dies_with(input, node); })) {
      return no_match();
    }
    for (const Dim& element : *elements) {
      const auto found = shapes_.find(element.hash());
      if (element.is_number() || found == shapes_.end()) continue;
      Value* shape = found->second;
      if (!shape->is_available_at(node) || !symbolic_elements(*shape)) continue;
      const Dims& sizes = *shape->facts().elements;
      Ints indices;
      for (const Dim& wanted : *elements) {
        indices.push_back(std::ranges::find(sizes, wanted) - sizes.begin());
      }
      if (std::ranges::count(indices, std::ssize(sizes)) > 0) continue;
      rewriter.replace_with(node, "Gather", {shape, rewriter.constant_ints(node, indices)});
      return rewritten();
    }
    return no_match();
  }

 private:
  std::unordered_map<std::uint64_t, Value*> by_elements_;
  std::unordered_map<std::uint64_t, Value*> shapes_;  // For each size, a Shape that holds it.
};

}  // namespace

Rules shape_rules() {
  const auto seen = std::make_shared<ShapeValues>();
  return {
      {"share_shape",
       {},
       [seen](Node& node, Rewriter& rewriter) { return seen->share(node, rewriter); }},
      {"pick_from_shape",
       {"Unsqueeze", "Reshape", "Concat", "Slice"},
       [seen](Node& node, Rewriter& rewriter) { return seen->pick(node, rewriter); }},
  };
}

}  // namespace ferry::passes
