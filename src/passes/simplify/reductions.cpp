// Unsqueeze(Reduce(x, axes, keepdims=0), axes) = Reduce(x, axes, keepdims=1), and the reverse with
// Squeeze.
#include <algorithm>

#include "passes/simplify/families.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

std::optional<Ints> sorted_axes(const Node& node, std::optional<std::int64_t> rank) {
  auto axes =
      node.op().starts_with("Arg") ? Ints{node.get_int("axis", 0)} : node.ints_from("axes", 1);
  if (axes) axes = from_front(*axes, rank);
  if (!axes || axes->empty()) return std::nullopt;
  std::ranges::sort(*axes);
  return axes;
}

Outcome fuse_keepdims(Node& node, Rewriter& rewriter) {
  const Node* reduce = node.input(0)->producer();
  if (!reduce || !reduce->is_standard()) return no_match();
  if (!reduce->op().starts_with("Reduce") && !reduce->is("ArgMax") && !reduce->is("ArgMin")) {
    return no_match();
  }
  const bool keeps = node.is("Unsqueeze");
  if (!reduce->input(0) || keeps == (reduce->get_int("keepdims", 1) != 0)) return no_match();
  const auto rank = reduce->input(0)->rank();
  const auto axes = sorted_axes(*reduce, rank);
  if (!axes || axes != sorted_axes(node, rank)) return declined("they work on different axes");
  if (!node.input(0)->only_user()) return declined("the reduction has other users");

  std::vector<Attribute> attributes = reduce->attributes();
  std::erase_if(attributes, [](const Attribute& old) { return old.name == "keepdims"; });
  attributes.push_back({"keepdims", std::int64_t{keeps}});
  rewriter.replace_with(node, reduce->op(), reduce->inputs(), std::move(attributes));
  return rewritten();
}

}  // namespace

Rules reduce_rules() { return {{"fuse_keepdims", {"Squeeze", "Unsqueeze"}, fuse_keepdims}}; }

}  // namespace ferry::passes
