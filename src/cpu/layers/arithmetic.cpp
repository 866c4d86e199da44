#include "cpu/layers/arithmetic.h"

#include "cpu/kernels/transpose.h"
#include "cpu/layers/lowering.h"
#include "cpu/layers/split.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

Index broadcast(Index a, Index b) {
  if (a != b && a != 1 && b != 1) {
    throw Error("the inputs have sizes " + std::to_string(a) + " and " + std::to_string(b) +
                " on one axis; they must be equal, or one of them 1");
  }
  return a == 1 ? b : a;
}

Arithmetic arithmetic_of(const std::string& op) {
  if (op == "Add") return Arithmetic::add;
  if (op == "Sub") return Arithmetic::subtract;
  if (op == "Mul") return Arithmetic::multiply;
  return op == "Div" ? Arithmetic::divide : Arithmetic::prelu;
}

OrDeclined<Lowered> lower_arithmetic(const Node& node, const Lowering& lowering) {
  if (node.inputs().size() != 2 || !node.attributes().empty()) {
    return Declined{"it broadcasts by attributes, as before opset 7"};
  }
  const bool weight_first = !lowering.floats(node.input(0)).empty();
  Value* input = node.input(weight_first ? 1 : 0);
  Value* other = node.input(weight_first ? 0 : 1);
  const std::optional<int> rank = lowering.any_rank(input);
  if (!rank) return lowering.unsuitable(input);

  const Arithmetic arithmetic = arithmetic_of(node.op());
  if (const std::optional<int> other_rank = lowering.any_rank(other)) {
    const int result_rank = std::max(*rank, *other_rank);
    if (result_rank > 4) return Declined{"it combines two tensors of more than 4 axes"};
    Layout layout = lowering.layout(*rank < *other_rank ? other : input);
    if (*rank == *other_rank && lowering.layout(other) != layout) {
      layout = lowering.wanted_layout(node).value_or(layout);
    }
    return Lowered{.layer = std::make_shared<ArithmeticLayer>(arithmetic, std::nullopt),
                   .inputs = node.inputs(),
                   .input_rank = result_rank,
                   .output_rank = result_rank,
                   .layout = layout,
                   .broadcasts = true};
  }

  const std::span<const float> elements = lowering.floats(other);
  if (elements.empty()) return lowering.unsuitable(other);
  if (std::ssize(lowering.weight_shape(other)) > *rank) {
    return Declined{"its constant has more axes than its input"};
  }
  Integers shape = lowering.weight_shape(other);
  shape.insert(shape.begin(), *rank - shape.size(), 1);
  const Layout layout = lowering.layout(input);
  const ArithmeticLayer::Weight weight{elements.data(), dims_of(shape, layout), layout,
                                       weight_first};
  if (*rank > 4 && weight.dims.pixels() > 1) {
    return Declined{
        "its input has more than 4 axes, and its constant varies along another than the last"};
  }
  return Lowered{
      std::make_shared<ArithmeticLayer>(arithmetic, weight), {input}, *rank, *rank, layout};
}

}  // namespace

void ArithmeticLayer::prepare(const Machine& machine, WeightStore& store) {
  if (!weight_) return;
  const Dims& dims = weight_->dims;
  const Index stride = dims.c == 1 ? 1 : machine.padded(dims.c);
  const Index plane = weight_->layout == Layout::channels_first ? dims.h * dims.w : 1;
  packed_weight_ = {store.allocate(dims.pixels() * stride), dims, stride};
  for (Index pixel = 0; pixel < dims.pixels(); pixel += plane) {
    transpose(machine.cpu.isa, dims.c, plane, weight_->elements + pixel * dims.c, plane,
              packed_weight_.pixel(pixel), stride);
  }
}

Dims ArithmeticLayer::output_dims(std::span<const Dims> inputs) const {
  const Dims& a = inputs[0];
  const Dims& b = weight_ ? weight_->dims : inputs[1];
  return {broadcast(a.n, b.n), broadcast(a.h, b.h), broadcast(a.w, b.w), broadcast(a.c, b.c)};
}

std::span<const float> ArithmeticLayer::row_for(Arithmetic wanted) const {
  if (!weight_ || arithmetic_ != wanted || weight_->dims.pixels() != 1) return {};
  return {packed_weight_.data, static_cast<std::size_t>(weight_->dims.c)};
}

float ArithmeticLayer::map_element(float first, float last) const {
  if (weight_) (weight_->comes_first ? first : last) = *packed_weight_.data;
  switch (arithmetic_) {
    case Arithmetic::add: return first + last;
    case Arithmetic::subtract: return first - last;
    case Arithmetic::multiply: return first * last;
    case Arithmetic::divide: return first / last;
    case Arithmetic::prelu: break;
  }
  return first < 0 ? first * last : first;
}

Job ArithmeticLayer::schedule(const Operands& operands, const Machine& machine, int threads) const {
  const auto job = [&](const char* name, const auto& a, const auto& b, const auto& output) {
    return job_over_pixels(
        name, 1.0 * output.dims.pixels() * output.dims.c, output.dims, threads,
        [=, isa = machine.cpu.isa, arithmetic = arithmetic_, activation = operands.activation](
            Range pixels) { binary_op(isa, arithmetic, a, b, output, activation, pixels); });
  };
  if (operands.writes_int8()) {
    return job("int8 elementwise", operands.int8_inputs[0], operands.int8_inputs[1],
               operands.int8_output);
  }
  View a = operands.inputs[0];
  View b = weight_ ? packed_weight_ : operands.inputs[1];
  if (weight_ && weight_->comes_first) std::swap(a, b);
  return job("elementwise", a, b, operands.output);
}

Operators arithmetic_operators() {
  return {
      {"Add", lower_arithmetic, Need::as_its_result},
      {"Div", lower_arithmetic, Need::as_its_result},
      {"Mul", lower_arithmetic, Need::as_its_result},
      {"PRelu", lower_arithmetic, Need::as_its_result},
      {"Sub", lower_arithmetic, Need::as_its_result},
  };
}

}  // namespace ferry::cpu
