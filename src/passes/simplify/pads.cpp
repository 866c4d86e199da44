// A Pad becomes the padding of the operator after it, where that operator pads in the same way:
//   Conv and LpPool pad with zeros.
//   AveragePool does too, if it counts the padding.
//   MaxPool's padding never wins the maximum. Nor does minus infinity, a copy of the edge, or a
//   zero beside numbers that are not negative, so long as each window holds a real element.
#include <algorithm>
#include <limits>

#include "ir/tensors.h"
#include "passes/simplify/families.h"
#include "passes/simplify/numbers.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

constexpr std::int64_t widest_padding = 1 << 30;

bool is_sane(std::int64_t amount) { return amount >= 0 && amount <= widest_padding; }

/// The amounts before each spatial axis, and then after each. Empty if it crops, or pads the batch
/// or the channels.
std::optional<Ints> spatial_amounts(const Node& pad, std::optional<std::int64_t> rank) {
  auto amounts = pad.ints_from("pads", 1);
  if (!amounts || amounts->size() % 2 != 0) return std::nullopt;
  if (pad.input(3)) {
    auto axes = pad.input(3)->integers();
    if (axes) axes = from_front(*axes, rank);
    if (!rank || !axes || axes->size() * 2 != amounts->size()) return std::nullopt;
    Ints all(*rank * 2);
    for (std::size_t i = 0; i < axes->size(); ++i) {
      all[(*axes)[i]] = (*amounts)[i];
      all[(*axes)[i] + *rank] = (*amounts)[i + axes->size()];
    }
    amounts = all;
  }
  const std::size_t count = amounts->size() / 2;
  Ints spatial;
  for (std::size_t i = 0; i < amounts->size(); ++i) {
    const std::int64_t amount = (*amounts)[i];
    const bool is_spatial = i % count >= 2;
    if (is_spatial ? !is_sane(amount) : amount != 0) return std::nullopt;
    if (is_spatial) spatial.push_back(amount);
  }
  return spatial;
}

bool fills_with(const Node& pad, double number) {
  if (pad.get_string("mode", "constant") != "constant") return false;
  if (!pad.input(2)) return pad.get_float("value", 0) == number;
  return pad.constant_input(2) && ir::is_all(*pad.constant_input(2), number);
}

bool never_wins_maximum(const Node& pad) {
  const Value& input = *pad.input(0);
  const bool is_non_negative = input.produced_by("Relu") || input.produced_by("Sigmoid") ||
                               input.produced_by("Abs") || input.type() == ElementType::uint8;
  return fills_with(pad, -std::numeric_limits<double>::infinity()) ||
         pad.get_string("mode", "") == "edge" || (is_non_negative && fills_with(pad, 0));
}

/// Why a pool cannot take on these amounts in all; empty if it can.
std::string pool_objection(const Node& pool, const Ints& amounts) {
  const Ints kernel = pool.get_ints("kernel_shape");
  if (kernel.size() * 2 != amounts.size()) return "its kernel has another rank";
  for (std::size_t i = 0; i < amounts.size(); ++i) {
    if (amounts[i] >= kernel[i % kernel.size()]) return "a window could hold only padding";
  }
  if (std::ranges::any_of(pool.get_ints("dilations"), [](std::int64_t d) { return d != 1; })) {
    return "a dilated window could hold only padding";
  }
  if (pool.get_int("ceil_mode", 0) != 0) return "ceil_mode drops windows that start in padding";
  if (pool.output(1)) return "its indices would change";
  if (pool.is("AveragePool") && pool.get_int("count_include_pad", 0) == 0 &&
      std::ranges::any_of(pool.get_ints("pads"), [](std::int64_t amount) { return amount != 0; })) {
    return "it does not count its own padding";
  }
  return {};
}

Outcome fuse_pad(Node& node, Rewriter& rewriter) {
  const Node* pad = node.input(0)->produced_by("Pad");
  if (!pad) return no_match();
  if (!(node.is("MaxPool") ? never_wins_maximum(*pad) : fills_with(*pad, 0))) {
    return declined("it pads with something else");
  }
  const std::string automatic = node.get_string("auto_pad", "NOTSET");
  if (automatic != "NOTSET" && automatic != "VALID") return declined("auto_pad is " + automatic);
  auto amounts = spatial_amounts(*pad, pad->input(0)->rank());
  if (!amounts || amounts->empty()) return declined("it does more than widen the spatial axes");
  const Ints own = automatic == "VALID" ? Ints() : node.get_ints("pads");
  if (!own.empty() && own.size() != amounts->size()) return no_match();
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (!is_sane(own[i])) return no_match();
    (*amounts)[i] += own[i];
  }
  if (!node.is("Conv")) {
    if (std::string why = pool_objection(node, *amounts); !why.empty()) return declined(why);
  }

  if (node.is("AveragePool")) rewriter.set_attribute(node, "count_include_pad", std::int64_t{1});
  rewriter.remove_attribute(node, "auto_pad");
  rewriter.set_attribute(node, "pads", *amounts);
  rewriter.set_input(node, 0, pad->input(0));
  return rewritten();
}

}  // namespace

Rules pad_rules() {
  return {
      {"fuse_pad_into_conv", {"Conv"}, fuse_pad},
      {"fuse_pad_into_pool", {"MaxPool", "AveragePool", "LpPool"}, fuse_pad},
  };
}

}  // namespace ferry::passes
