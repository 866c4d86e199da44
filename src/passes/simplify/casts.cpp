// Cast(Cast(x, via), to) = Cast(x, to), but only if `via` holds every value of x's type. A cast
// that rounds, truncates or wraps is there on purpose.
#include <fmt/format.h>

#include "base/tensor.h"
#include "ir/tensors.h"
#include "passes/simplify/families.h"
#include "passes/simplify/patterns.h"

namespace ferry::passes {
namespace {

/// The numbers that a type can hold.
struct Capacity {
  bool is_signed;
  int digits;         ///< Binary digits of precision.
  int exponent_bits;  ///< 0 for whole numbers.
};

std::optional<Capacity> capacity_of(ElementType type) {
  using enum ElementType;
  switch (type) {
    case boolean: return Capacity{false, 1, 0};
    case uint8:
    case uint16:
    case uint32:
    case uint64: return Capacity{false, bits_per_element(type), 0};
    case int8:
    case int16:
    case int32:
    case int64: return Capacity{true, bits_per_element(type) - 1, 0};
    case float16: return Capacity{true, 11, 5};
    case bfloat16: return Capacity{true, 8, 8};
    case float32: return Capacity{true, 24, 8};
    case float64: return Capacity{true, 53, 11};
    default: return std::nullopt;
  }
}

bool holds(ElementType wide, ElementType narrow) {
  const auto a = capacity_of(wide);
  const auto b = capacity_of(narrow);
  return a && b && a->is_signed >= b->is_signed && a->digits >= b->digits &&
         a->exponent_bits >= b->exponent_bits;
}

std::optional<ElementType> target_of(const Node& cast) {
  const std::int64_t number = cast.get_int("to", 0);
  return std::in_range<int>(number) ? element_type_from_onnx(static_cast<int>(number))
                                    : std::nullopt;
}

Outcome remove_no_op_cast(Node& node, Rewriter& rewriter) {
  const auto to = node.is("Cast") ? target_of(node) : node.input(1)->type();
  if (!to || to != node.input(0)->type()) return no_match();
  return bypass(node, *node.input(0), rewriter);
}

/// What CastLike reads only for its type need not be computed.
Outcome name_cast_type(Node& node, Rewriter& rewriter) {
  const auto to = node.input(1)->type();
  if (!to) return no_match();
  std::vector<Attribute> attributes = node.attributes();
  attributes.push_back({"to", static_cast<std::int64_t>(*to)});
  rewriter.replace_with(node, "Cast", {node.input(0)}, std::move(attributes));
  return rewritten();
}

Outcome merge_casts(Node& node, Rewriter& rewriter) {
  const Node* inner = node.input(0)->produced_by("Cast");
  if (!inner) return no_match();
  Value& source = *inner->input(0);
  const auto from = source.type();
  const auto via = target_of(*inner);
  const auto to = target_of(node);
  if (!from || !via || !to || !capacity_of(*to)) return no_match();
  if (!holds(*via, *from)) {
    return declined(fmt::format("{} cannot hold every {}", to_string(*via), to_string(*from)));
  }
  if (to == from) return bypass(node, source, rewriter);
  if (ir::is_float(*via) && ir::is_integer(*to) && !holds(*to, *from)) {
    return declined(fmt::format("{} may overflow, in another way", to_string(*to)));
  }
  rewriter.replace_with(node, "Cast", {&source}, node.attributes());
  return rewritten();
}

}  // namespace

Rules cast_rules() {
  return {
      {"remove_no_op_cast", {"Cast", "CastLike"}, remove_no_op_cast},
      {"name_cast_type", {"CastLike"}, name_cast_type},
      {"merge_casts", {"Cast"}, merge_casts},
  };
}

}  // namespace ferry::passes
