// Dynamic quantization and integer products, in the arrangements that no layer takes.
#include "cpu/dense/integer_products.h"

#include "cpu/kernels/int8/rows.h"

namespace ferry::cpu::dense {
namespace {

Tensor quantize_dynamically(Call& call) {
  const Context& context = call.context;
  const Tensor& x = call[0];
  Extremes extremes;
  for (const float value : x.values<float>())
    extremes = {std::min(extremes.low, value), std::max(extremes.high, value)};
  const Quantization grid = dynamic_quantization(extremes);
  Tensor y = context.make(ElementType::uint8, x.shape());
  context.for_ranges(count(x), 1, [&](Range range) {
    quantize_floats(context.isa(), data(x) + range.begin, grid, 0,
                    data<std::uint8_t>(y) + range.begin, range.size());
  });
  call.more_outputs = {scalar(context, grid.scale), scalar(context, grid.zero, ElementType::uint8)};
  return y;
}

Form dynamic_form(const Node& node, std::size_t output) {
  if (output == 0) return {ElementType::uint8, node.input(0)->rank()};
  return {output == 1 ? ElementType::float32 : ElementType::uint8, 0, 1};
}

}  // namespace

Tensor centred(const Call& call, std::size_t index, std::size_t zero_index, Index trailing) {
  if (bits_per_element(call[index].type()) != 8)
    refuse("its input {} is {}, expected 8-bit integers", index, describe(call[index]));
  Tensor floats = cast(call.context, call[index], ElementType::float32);
  if (!call.has(zero_index)) return floats;
  Tensor zeros = cast(call.context, call[zero_index], ElementType::float32);
  if (rank(zeros) == 1) {
    Shape shape(count(zeros) > 1 ? trailing + 1 : 1, 1);
    shape[0] = count(zeros);
    zeros = reshape(zeros, shape);
  }
  return reshape(binary(call.context, Binary::subtract, floats, zeros), floats.shape());
}

Tensor integer_matmul(const Context& context, const Tensor& a, const Tensor& b) {
  constexpr Index exact_in_float = (1 << 24) / (255 * 255);
  const Index depth = a.shape().back();
  if (depth <= exact_in_float || b.shape().end()[-2] != depth)
    return cast(context, matmul(context, a, b), ElementType::int32);
  const auto part = [&](Index first, Index length) {
    return integer_matmul(context, slice(context, a, rank(a) - 1, first, length),
                          slice(context, b, rank(b) - 2, first, length));
  };
  Tensor sums = part(0, exact_in_float);
  for (Index first = exact_in_float; first < depth; first += exact_in_float)
    sums = binary(context, Binary::add, sums, part(first, std::min(exact_in_float, depth - first)));
  return sums;
}

Operators dynamic_quantization_operators() {
  return {{"DynamicQuantizeLinear", 1, dynamic_form, quantize_dynamically, only_float32, 3}};
}

}  // namespace ferry::cpu::dense
