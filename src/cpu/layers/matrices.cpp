#include "cpu/layers/matrices.h"

namespace ferry::cpu {
namespace {

Integers with_four_axes(Integers shape) {
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  return shape;
}

std::optional<MatrixSteps> read_in_place(const StridedView& given, bool either_way_round) {
  const StridedView arrangement = *given.reshaped(with_four_axes(given.shape()));
  MatrixSteps input{arrangement.origin(), {}};
  for (std::size_t axis = 0; axis < input.steps.size(); ++axis) {
    if (!arrangement.step_along(axis)) return std::nullopt;
    input.steps[axis] = *arrangement.step_along(axis);
  }
  const auto side_by_side = [](Step step) { return step == Step{} || step == Step{0, 1}; };
  const bool readable =
      side_by_side(input.steps[3]) || (either_way_round && side_by_side(input.steps[2]));
  return readable || std::ranges::count(given.shape(), 0) > 0 ? std::optional(input) : std::nullopt;
}

}  // namespace

MatrixOperand::MatrixOperand(Tracer& tracer, const Value* value, bool either_way_round) {
  Placed tensor = tracer.find(value);
  if (!read_in_place(tensor.arrangement, either_way_round)) tensor = tracer.copy_to_rows(tensor);
  buffer = tensor.buffer;
  shape = with_four_axes(tensor.arrangement.shape());
  steps = *read_in_place(tensor.arrangement, either_way_round);
}

}  // namespace ferry::cpu
