// LSTM and GRU. The inputs of all steps go through one product, and the state through one a step.
#include "cpu/dense/operator.h"

namespace ferry::cpu::dense {
namespace {

using enum Binary;
using Curve = Activation::Curve;

/// One direction of a layer.
class Cell {
 public:
  Cell(const Call& call, Index direction, Index directions)
      : call_(call),
        context_(call.context),
        is_lstm_(call.node.is("LSTM")),
        direction_(direction),
        directions_(directions),
        batch_(call[0].shape()[1]),
        size_(call.with_rank(2, 3, 3).shape()[2]),
        gates_((is_lstm_ ? 4 : 3) * size_) {
    const Tensor recurrence = own(2, {gates_, size_});
    const Tensor biases = own(3, {2 * gates_});
    const Tensor weights = own(1, {gates_, call[0].shape()[2]});
    // A GRU's last gate meets the state after the reset gate has.
    early_ = is_lstm_ ? gates_ : 2 * size_;
    state_weights_.emplace(context_, slice(context_, recurrence, 0, 0, early_), true);
    late_weights_.emplace(context_, slice(context_, recurrence, 0, early_, gates_ - early_), true);
    late_bias_ = slice(context_, biases, 0, gates_ + early_, gates_ - early_);
    const Tensor early_bias = concat(context_,
                                     {slice(context_, biases, 0, gates_, early_),
                                      context_.zeros(ElementType::float32, {gates_ - early_})},
                                     0);
    inputs_ = sum(matmul(context_, call[0], weights, true),
                  sum(slice(context_, biases, 0, 0, gates_), early_bias));
    hidden = own(5, {batch_, size_});
    cell = own(6, {batch_, size_});
  }

  void step(Index time) {
    const Tensor input = Tensor::view(data(inputs_) + time * batch_ * gates_, {batch_, gates_});
    const Tensor early =
        sum(slice(context_, input, 1, 0, early_), state_weights_->multiply(context_, hidden));
    const Tensor gates = activated(context_, early, {Curve::sigmoid});
    if (is_lstm_) {
      cell = sum(times(gate(gates, 2), cell), times(gate(gates, 0), tanh(gate(early, 3))));
      hidden = times(gate(gates, 1), tanh(cell));
      return;
    }
    const Tensor late =
        call_.flag("linear_before_reset")
            ? times(gate(gates, 1), sum(late_weights_->multiply(context_, hidden), late_bias_))
            : sum(late_weights_->multiply(context_, times(gate(gates, 1), hidden)), late_bias_);
    const Tensor candidate = tanh(sum(gate(input, 2), late));
    hidden = sum(candidate, times(gate(gates, 0), binary(context_, subtract, hidden, candidate)));
  }

  Tensor hidden;
  Tensor cell;

 private:
  /// This direction's part of an input, or zeros if that is left out.
  Tensor own(std::size_t index, const Shape& shape) const {
    if (!call_.has(index)) return context_.zeros(ElementType::float32, shape);
    return reshape(
        slice(context_, reshape(call_[index], {directions_, product(shape)}), 0, direction_, 1),
        shape);
  }
  Tensor gate(const Tensor& all, Index index) const {
    return slice(context_, all, 1, index * size_, size_);
  }
  Tensor sum(const Tensor& a, const Tensor& b) const { return binary(context_, add, a, b); }
  Tensor times(const Tensor& a, const Tensor& b) const { return binary(context_, multiply, a, b); }
  Tensor tanh(const Tensor& x) const { return activated(context_, x, {Curve::tanh}); }

  const Call& call_;
  const Context& context_;
  bool is_lstm_;
  Index direction_, directions_, batch_, size_, gates_, early_ = 0;
  std::optional<PackedMatrices> state_weights_, late_weights_;
  Tensor late_bias_, inputs_;
};

/// The rows of `next` whose sequences reach this time, and those of `last` for the others.
Tensor while_running(const Context& context, const Shape& lengths, Index time, const Tensor& next,
                     const Tensor& last) {
  if (std::ranges::all_of(lengths, [&](Index length) { return time < length; })) return next;
  Shape rows(lengths.size());
  for (Index i = 0; i < std::ssize(rows); ++i)
    rows[i] = time < lengths[i] ? i : std::ssize(rows) + i;
  return take(context, concat(context, {next, last}, 0), 0, rows);
}

Tensor recur(Call& call) {
  const Context& context = call.context;
  const Index steps = call.with_rank(0, 3, 3).shape()[0];
  const Index batch = call[0].shape()[1];
  const Index size = call.with_rank(2, 3, 3).shape()[2];
  const std::string way = call.node.get_string("direction", "forward");
  const Index directions = way == "bidirectional" ? 2 : 1;
  Tensor y = context.make(ElementType::float32, {steps, directions, batch, size});
  const Tensor zeros = context.zeros(ElementType::float32, {batch, size});
  const Shape lengths = call.has(4) ? integers(context, reshape(call[4], {batch})) : Shape();
  std::vector<Tensor> hidden, cells;
  for (Index direction = 0; direction < directions; ++direction) {
    Cell cell(call, direction, directions);
    for (Index i = 0; i < steps && y.size() > 0; ++i) {
      const Index time = way == "reverse" || direction == 1 ? steps - 1 - i : i;
      const Tensor last_hidden = cell.hidden;
      const Tensor last_cell = cell.cell;
      cell.step(time);
      const Tensor shown = while_running(context, lengths, time, cell.hidden, zeros);
      std::copy_n(data(shown), batch * size,
                  data(y) + (time * directions + direction) * batch * size);
      cell.hidden = while_running(context, lengths, time, cell.hidden, last_hidden);
      cell.cell = while_running(context, lengths, time, cell.cell, last_cell);
    }
    hidden.push_back(reshape(cell.hidden, {1, batch, size}));
    cells.push_back(reshape(cell.cell, {1, batch, size}));
  }
  call.more_outputs = {concat(context, hidden, 0), concat(context, cells, 0)};
  return y;
}

Form recurrent_form(const Node& node, std::size_t output) {
  return {node.input(0)->type(), output == 0 ? 4 : 3};
}

std::optional<Declined> check_recurrent(const Node& node) {
  if (const auto* names = node.get<std::vector<std::string>>("activations")) {
    for (std::size_t i = 0; i < names->size(); ++i) {
      if ((*names)[i] != (i % (node.is("LSTM") ? 3 : 2) == 0 ? "Sigmoid" : "Tanh"))
        return Declined{"it has the activation " + (*names)[i]};
    }
  }
  if (node.attribute("clip") || node.input(7) || node.get_int("input_forget", 0) != 0 ||
      node.get_int("layout", 0) != 0) {
    return Declined{"it has a clip, peepholes, coupled gates, or the batch first"};
  }
  return only_float32(node);
}

}  // namespace

Operators recurrent_operators() {
  return {{"LSTM", 3, recurrent_form, recur, check_recurrent, 3},
          {"GRU", 3, recurrent_form, recur, check_recurrent, 2}};
}

}  // namespace ferry::cpu::dense
