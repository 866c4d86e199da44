#include "cpu/dense/operator.h"

#include <map>

#include "base/elements.h"

namespace ferry::cpu::dense {

using Family = Operators();
Family elementwise_operators, arithmetic_operators, movement_operators, generator_operators,
    indexing_operators, reduction_operators, sorting_operators, normalization_operators,
    linear_operators, window_operators, resize_operators, sampling_operators, recurrent_operators,
    attention_operators, dynamic_quantization_operators;

const Operator* find_operator(const Node& node) {
  static const auto table = [] {
    std::map<std::string_view, Operator> all;
    for (Family* family :
         {elementwise_operators, arithmetic_operators, movement_operators, generator_operators,
          indexing_operators, reduction_operators, sorting_operators, normalization_operators,
          linear_operators, window_operators, resize_operators, sampling_operators,
          recurrent_operators, attention_operators, dynamic_quantization_operators}) {
      for (const Operator& each : family()) all.emplace(each.name, each);
    }
    return all;
  }();
  const auto found = table.find(qualified_op(node));
  return found == table.end() ? nullptr : &found->second;
}

const Tensor& Call::operator[](std::size_t index) const {
  if (!has(index)) refuse("its input {} is left out", index);
  return *inputs[index];
}

const Tensor& Call::with_rank(std::size_t index, Index least, Index most) const {
  const Tensor& input = (*this)[index];
  if (rank(input) >= least && rank(input) <= most) return input;
  refuse("its input {} is {}, expected {} {} axes", index, describe(input),
         rank(input) < least ? "at least" : "at most", rank(input) < least ? least : most);
}

Index Call::axis(std::int64_t otherwise) const {
  return resolve(node.get_int("axis", otherwise), rank((*this)[0]));
}

Shape Call::list(std::size_t index, std::string_view attribute, Shape otherwise) const {
  return has(index) ? integers(context, *inputs[index])
                    : node.get_ints(attribute, std::move(otherwise));
}

double Call::number(std::size_t index) const {
  const Tensor& input = (*this)[index];
  if (input.size() != 1) refuse("its input {} is {}, expected one number", index, describe(input));
  return to_doubles(input)[0];
}

Index resolve(std::int64_t place, Index size, const char* what) {
  if (place < -size || place >= size)
    refuse("the {} {} is out of range, expected {} to {}", what, place, -size, size - 1);
  return place < 0 ? place + size : place;
}

Form form_of(const Value* value) {
  if (value == nullptr) return {};
  Form form{value->type(), value->rank()};
  if (form.rank == 0) form.length = 1;
  if (form.rank == 1) form.length = value->dim(0).number();
  // Lengths become ranks, so an absurd one must not be believed.
  constexpr Index longest = 64;
  if (form.length > longest) form.length.reset();
  return form;
}

std::optional<Index> list_length(const Node& node, std::size_t index, std::string_view attribute) {
  return node.input(index) ? form_of(node.input(index)).length
                           : std::ssize(node.get_ints(attribute));
}

Form like_input(const Node& node, std::size_t /*output*/) { return form_of(node.input(0)); }

Form same_rank(const Node& node, std::size_t /*output*/) {
  return {node.input(0)->type(), node.input(0)->rank()};
}

Form broadcasted(const Node& node, std::size_t /*output*/) {
  Form result{node.input(0)->type(), 0, 1};
  for (const Value* input : node.inputs()) {
    const Form form = form_of(input);
    result.rank = result.rank && form.rank ? std::max(result.rank, form.rank) : std::nullopt;
    if (result.length == 1 || (form.length && form.length != 1)) result.length = form.length;
  }
  return result;
}

std::optional<Declined> only_float32(const Node& node) {
  if (node.input(0)->type() == ElementType::float32) return std::nullopt;
  return Declined{"its input is not float32"};
}

}  // namespace ferry::cpu::dense
