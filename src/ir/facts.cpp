#include "ir/facts.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/tensor.h"
#include "ir/tensors.h"

namespace ferry::ir {
namespace {

/// Each dynamic axis gets its own symbol. Runtimes do not enforce that axes of one name are equal,
/// and exporters give one name, such as "dynamic", to unrelated axes.
Facts input_facts(const Value& input) {
  Facts facts{declared_type(input)};
  const auto& declared = input.declaration();
  if (!declared || !declared->shape) return facts;
  // A loop body's input sizes may change between iterations. Exporters also declare unknown shapes
  // as scalars, and a condition may have shape [1].
  const bool is_nested = input.graph().owner();
  if (is_nested && declared->shape->empty()) return facts;
  const auto mentions = [&](std::string_view word) {
    return input.name().find(word) != std::string::npos;
  };
  const bool starts_empty = mentions("past") || mentions("cache");  // A decoder's first step.
  facts.shape.emplace();
  for (const DeclaredAxis& axis : *declared->shape) {
    const std::size_t index = facts.shape->size();
    const bool may_be_empty = is_nested || (starts_empty && index > 0);
    const auto range = may_be_empty ? Dim::Range::non_negative : Dim::Range::rarely_zero;
    facts.shape->push_back(axis.size >= 0 && !is_nested
                               ? Dim(*axis.size)
                               : symbol_for(input, index, axis.name, range));
  }
  return facts;
}

}  // namespace

Dim symbol_for(const Value& value, std::size_t axis, std::string name, Dim::Range range) {
  if (name.empty()) name = fmt::format("{}[{}]", value.name(), axis);
  return Dim::symbol(std::uint64_t{value.id()} << 32 | axis, std::move(name), range);
}

std::optional<ElementType> declared_type(const Value& value) {
  const auto& declared = value.declaration();
  return declared ? element_type_from_onnx(declared->onnx_type) : std::nullopt;
}

std::optional<std::int64_t> tracked_count(const std::optional<Dims>& shape) {
  if (!shape || !std::ranges::all_of(*shape, [](const Dim& dim) {
        return dim.is_number() && dim.is_at_least(0) && !dim.is_at_least(most_tracked_elements + 1);
      })) {
    return std::nullopt;
  }
  const auto count = product(*shape).number();
  return count <= most_tracked_elements ? count : std::nullopt;
}

Facts given_facts(const Value& value) {
  if (value.is_input()) return input_facts(value);
  if (const Tensor* tensor = value.constant()) {
    Facts facts{tensor->type(), to_dims(tensor->shape())};
    if (tracked_count(facts.shape)) {
      if (const auto numbers = to_integers(*tensor)) facts.elements = to_dims(*numbers);
    }
    return facts;
  }
  const StoredTensor* stored = value.initializer();
  return stored ? Facts{element_type_from_onnx(stored->onnx_type), to_dims(stored->shape)}
                : Facts{};
}

}  // namespace ferry::ir
