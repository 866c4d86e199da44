// LSTM and GRU. ncnn's take one sequence, as [steps, features], and order their gates otherwise.
#include <algorithm>
#include <functional>

#include "targets/ncnn/lowering.h"

namespace ferry::ncnn {
namespace {

enum Input {
  sequence,
  input_weights,
  state_weights,
  biases,
  lengths,
  first_hidden,
  first_cell,
  peepholes
};

/// The blocks of `size` numbers in `order`, from each run of `count` blocks.
Floats pick_blocks(const Floats& numbers, std::int64_t size, std::int64_t count,
                   const Ints& order) {
  Floats picked;
  for (auto run = numbers.begin(); run != numbers.end(); run += size * count) {
    for (const std::int64_t block : order)
      picked.insert(picked.end(), run + block * size, run + (block + 1) * size);
  }
  return picked;
}

bool is_all_zeros(const Value* value, const Context& context) {
  const Tensor* tensor = context.constant(value);
  return !value || (tensor && std::ranges::all_of(floats_of(*tensor), std::logical_not()));
}

class Recurrence {
 public:
  Recurrence(const Node& node, Context& context)
      : node_(node),
        context_(context),
        is_lstm_(node.is("LSTM")),
        is_batch_first_(node.get_int("layout", 0) != 0),
        w_(context.weights(node, input_weights, "weights")),
        r_(context.weights(node, state_weights, "weights")),
        directions_(w_.shape()[0]),
        hidden_(r_.shape()[2]) {}

  Array lower() {
    Array x = context_.input(node_);
    if (is_batch_first_) x = transpose(x, {1, 0, 2});
    check(x.shape[0]);
    // By output: Y as [steps, directions, batch, hidden], and the states as [directions, batch,
    // hidden].
    std::array<Arrays, 3> rows;
    for (std::int64_t row = 0; row < fixed(x.shape[1], "its batch size"); ++row)
      add_row(x, row, rows);
    for (std::size_t i = 1; i < rows.size(); ++i) {
      if (!is_wanted(i)) continue;
      const Array state = concat(rows[i], 1);
      context_.define(*node_.output(i), is_batch_first_ ? transpose(state, {1, 0, 2}) : state);
    }
    const Array y = concat(rows[0], 2);
    return is_batch_first_ ? transpose(y, {2, 0, 1, 3}) : y;
  }

 private:
  bool is_wanted(std::size_t output) const { return node_.output(output) != nullptr; }

  void check(const Dim& steps) const {
    const auto* curves = node_.get<std::vector<std::string>>("activations");
    for (std::size_t i = 0; curves != nullptr && i < curves->size(); ++i) {
      if ((*curves)[i] != (i % (is_lstm_ ? 3 : 2) == 0 ? "Sigmoid" : "Tanh"))
        throw Unsupported("ncnn has only the usual activations", "use Sigmoid and Tanh");
    }
    if (node_.attribute("clip") || node_.get_int("input_forget", 0) != 0 ||
        !is_all_zeros(node_.input(peepholes), context_))
      throw Unsupported("ncnn has no clipping, coupled gates or peepholes", "train without them");
    if (!is_lstm_ && node_.get_int("linear_before_reset", 0) == 0)
      throw Unsupported("ncnn's GRU resets after the product, as PyTorch's does",
                        "train it so: reset_after=True in Keras");
    const Value* given = node_.input(lengths);
    if (given && !(given->facts().elements && std::ranges::count(*given->facts().elements, steps) ==
                                                  std::ssize(*given->facts().elements)))
      throw Unsupported("ncnn runs each sequence to its end",
                        "export it without sequence lengths, or fix the length with --shape");
  }

  /// ONNX has the input's and the state's apart. A GRU's last gate needs them so.
  Floats summed_biases() const {
    const std::int64_t gates = is_lstm_ ? 4 : 3;
    Floats both(directions_ * 2 * gates * hidden_);
    if (node_.input(biases)) both = floats_of(context_.weights(node_, biases, "bias"));
    for (auto run = both.begin(); run != both.end(); run += 2 * gates * hidden_)
      std::transform(run, run + (is_lstm_ ? 4 : 2) * hidden_, run + gates * hidden_, run,
                     std::plus());
    return pick_blocks(both, hidden_, 2 * gates, is_lstm_ ? Ints{0, 2, 1, 3} : Ints{1, 0, 2, 5});
  }

  Weights weights() const {
    const Ints order = is_lstm_ ? Ints{0, 2, 1, 3} : Ints{1, 0, 2};
    const auto by_gate = [&](const Tensor& matrix) {
      return tensor_of(
          pick_blocks(floats_of(matrix), hidden_ * matrix.shape()[2], std::ssize(order), order));
    };
    return {{by_gate(w_), Weight::Kind::tagged},
            {tensor_of(summed_biases()), Weight::Kind::tagged_float32},
            {by_gate(r_), Weight::Kind::tagged}};
  }

  Array first_state(std::size_t input, std::int64_t row) const {
    const Dims dims = {directions_, hidden_};
    if (!node_.input(input))
      return stored_as(constant(context_.network(), tensor_of(Floats(directions_ * hidden_))),
                       dims);
    return stored_as(slice(context_.input(node_, input), is_batch_first_ ? 0 : 1, row, 1), dims);
  }

  void add_row(const Array& x, std::int64_t row, std::array<Arrays, 3>& rows) const {
    const Dim& steps = x.shape[0];
    Arrays inputs = {stored_as(slice(x, 1, row, 1), {steps, x.shape[2]})};
    if (!is_all_zeros(node_.input(first_hidden), context_) ||
        !is_all_zeros(node_.input(first_cell), context_)) {
      inputs.push_back(first_state(first_hidden, row));
      if (is_lstm_) inputs.push_back(first_state(first_cell, row));
    }
    using enum recurrent::Direction;
    const bool is_reversed = node_.get_string("direction", "forward") == "reverse";
    rows[0].push_back(add_layer(node_.op(), inputs, {steps, directions_ * hidden_},
                                {steps, directions_, 1, hidden_},
                                {recurrent::num_output(hidden_),
                                 recurrent::weight_count(static_cast<std::int64_t>(w_.size())),
                                 recurrent::direction(directions_ == 2 ? both
                                                      : is_reversed    ? reverse
                                                                       : forward)},
                                weights()));
    // ncnn gives all of its states, or none.
    Network& network = context_.network();
    for (std::size_t i = 1; (is_wanted(1) || is_wanted(2)) && i <= (is_lstm_ ? 2 : 1); ++i) {
      const BlobId blob = network.add_blob({.dims = {directions_, hidden_}});
      network.layers.back().outputs.push_back(blob);
      rows[i].push_back({&network, blob, {directions_, 1, hidden_}});
    }
  }

  const Node& node_;
  Context& context_;
  bool is_lstm_, is_batch_first_;
  Tensor w_, r_;
  std::int64_t directions_, hidden_;
};

}  // namespace

Operators recurrent_operators() {
  return {{"LSTM, GRU", "LSTM, GRU, over any length and in either direction",
           [](const Node& node, Context& context) { return Recurrence(node, context).lower(); }}};
}

}  // namespace ferry::ncnn
