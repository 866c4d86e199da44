// LSTM and GRU. The inputs of all steps go through one product, and the state through one a step.
#include "cpu/dense/activate.h"
#include "cpu/dense/operator.h"

namespace ferry::cpu::dense {
namespace {

using enum Binary;
using Curve = Activation::Curve;

/// One direction's part of an input, or zeros if that is left out.
Tensor own_part(const Call& call, std::size_t index, Index direction, const Shape& shape) {
  if (!call.has(index)) return call.context.zeros(ElementType::float32, shape);
  const Tensor all = reshape(call[index], {call[2].shape()[0], product(shape)});
  return reshape(slice(call.context, all, 0, direction, 1), shape);
}

/// Those of one direction. A GRU's last gate is late: it meets the state after the reset gate has.
struct Weights {
  Weights(const Call& call, Index direction)
      : size(call[2].shape()[2]),
        gates((call.node.is("LSTM") ? 4 : 3) * size),
        early(call.node.is("LSTM") ? gates : 2 * size),
        input(call.context,
              own_part(call, 1, direction, {gates, call.with_rank(1, 3, 3).shape()[2]}), true),
        state(call.context, rows(call, 2, direction, {gates, size}, 0, early), true),
        late(call.context, rows(call, 2, direction, {gates, size}, early, gates), true) {
    const auto biases = [&](Index first, Index last) {
      return rows(call, 3, direction, {2 * gates}, first, last);
    };
    const Tensor none = call.context.zeros(ElementType::float32, {gates - early});
    bias = binary(call.context, add, biases(0, gates),
                  concat(call.context, {biases(gates, gates + early), none}, 0));
    late_bias = biases(gates + early, 2 * gates);
  }

  static Tensor rows(const Call& call, std::size_t index, Index direction, const Shape& shape,
                     Index first, Index last) {
    return slice(call.context, own_part(call, index, direction, shape), 0, first, last - first);
  }

  Index size, gates, early;
  PackedMatrices input, state, late;
  Tensor bias, late_bias;
};

/// One direction of a layer.
class Cell {
 public:
  /// Its steps run in `context`.
  Cell(const Call& call, const Context& context, const Weights& weights, Index direction)
      : call_(call),
        context_(context),
        weights_(weights),
        is_lstm_(call.node.is("LSTM")),
        batch_(call[0].shape()[1]),
        inputs_(sum(weights.input.multiply(call.context, call[0]), weights.bias)) {
    hidden = own_part(call, 5, direction, {batch_, weights.size});
    cell = own_part(call, 6, direction, {batch_, weights.size});
  }

  void step(Index time) {
    Tensor from_state = weights_.state.multiply(context_, hidden, time % 2 == 1);
    const float* inputs = data(inputs_) + time * batch_ * weights_.gates;
    is_lstm_ ? step_lstm(data(from_state), inputs) : step_gru(from_state, inputs);
  }

  Tensor hidden;
  Tensor cell;

 private:
  /// In place, since a step is too short for a tensor for each term.
  void step_lstm(float* gates, const float* inputs) {
    const Isa isa = context_.isa();
    const Index size = weights_.size;
    const auto zip = [&](ZipKernel kernel, const float* a, const float* b, float* to, Index n) {
      if (n > 0) zip_floats(isa, kernel, a, 1, b, 1, to, n);
    };
    const Tensor last_cell = std::exchange(cell, context_.make(cell.type(), cell.shape()));
    const float* last = last_cell.values<float>().data();
    hidden = context_.make(cell.type(), cell.shape());
    zip(ZipKernel::add, gates, inputs, gates, batch_ * 4 * size);
    for (Index first = 0; first < batch_ * size; first += size) {
      float* in = gates + 4 * first;
      float* out = in + size;
      float* forget = out + size;
      float* candidate = forget + size;
      activate_floats(isa, {Curve::sigmoid}, in, in, 3 * size);
      activate_floats(isa, {Curve::tanh}, candidate, candidate, size);
      zip(ZipKernel::multiply, forget, last + first, forget, size);
      zip(ZipKernel::multiply, in, candidate, in, size);
      zip(ZipKernel::add, forget, in, data(cell) + first, size);
      activate_floats(isa, {Curve::tanh}, data(cell) + first, candidate, size);
      zip(ZipKernel::multiply, out, candidate, data(hidden) + first, size);
    }
  }

  void step_gru(const Tensor& from_state, const float* inputs) {
    const Tensor input = Tensor::view(inputs, {batch_, weights_.gates});
    const Tensor early = sum(slice(context_, input, 1, 0, weights_.early), from_state);
    const Tensor gates = activated(context_, early, {Curve::sigmoid});
    const Tensor late = call_.flag("linear_before_reset")
                            ? times(gate(gates, 1), sum(weights_.late.multiply(context_, hidden),
                                                        weights_.late_bias))
                            : sum(weights_.late.multiply(context_, times(gate(gates, 1), hidden)),
                                  weights_.late_bias);
    const Tensor candidate = tanh(sum(gate(input, 2), late));
    hidden = sum(candidate, times(gate(gates, 0), binary(context_, subtract, hidden, candidate)));
  }

  Tensor gate(const Tensor& all, Index index) const {
    return slice(context_, all, 1, index * weights_.size, weights_.size);
  }
  Tensor sum(const Tensor& a, const Tensor& b) const { return binary(context_, add, a, b); }
  Tensor times(const Tensor& a, const Tensor& b) const { return binary(context_, multiply, a, b); }
  Tensor tanh(const Tensor& x) const { return activated(context_, x, {Curve::tanh}); }

  const Call& call_;
  const Context& context_;
  const Weights& weights_;
  bool is_lstm_;
  Index batch_;
  Tensor inputs_;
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
  if (call[2].shape()[0] != directions)
    refuse("its weights {} do not suit the direction {}", describe(call[2]), way);
  const auto weights = call.derived({1, 2, 3}, [&] {
    std::vector<Weights> all;
    while (std::ssize(all) < directions) all.emplace_back(call, std::ssize(all));
    return all;
  });
  // A step is so short that a few threads do better with a direction each.
  const bool is_side_by_side = directions == 2 && context.threads().count() < 4;
  ThreadPool one(1);
  const Context stepping = is_side_by_side ? context.on(one) : context;
  std::vector<Cell> passes;
  while (std::ssize(passes) < directions)
    passes.emplace_back(call, stepping, (*weights)[passes.size()], std::ssize(passes));
  (is_side_by_side ? context.threads() : one).parallel_for(directions, [&](Index direction) {
    Cell& cell = passes[direction];
    for (Index i = 0; i < steps && y.size() > 0; ++i) {
      const Index time = way == "reverse" || direction == 1 ? steps - 1 - i : i;
      const Tensor last_hidden = cell.hidden;
      const Tensor last_cell = cell.cell;
      cell.step(time);
      const Tensor shown = while_running(stepping, lengths, time, cell.hidden, zeros);
      std::copy_n(data(shown), batch * size,
                  data(y) + (time * directions + direction) * batch * size);
      cell.hidden = while_running(stepping, lengths, time, cell.hidden, last_hidden);
      cell.cell = while_running(stepping, lengths, time, cell.cell, last_cell);
    }
  });
  std::vector<Tensor> hidden, cells;
  for (const Cell& cell : passes) {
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
