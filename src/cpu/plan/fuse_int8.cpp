// QDQ fusion. A quantized model wraps each float operator in DequantizeLinear and QuantizeLinear;
// these passes remove the float tensors in between.
#include <map>
#include <numeric>
#include <utility>

#include "cpu/kernels/int8/convert.h"
#include "cpu/kernels/pool.h"
#include "cpu/layers/activation.h"
#include "cpu/layers/int8/convert.h"
#include "cpu/plan/program.h"

namespace ferry::cpu {
namespace {

/// Builds the list of calls anew, from the first to the last.
class Pass {
 public:
  explicit Pass(Program& program)
      : program_(program),
        old_calls_(std::exchange(program.calls, {})),
        readers_(program.buffers.size()) {
    for (const Call& call : old_calls_) {
      for (const BufferId value : call.reads()) ++readers_[value];
    }
  }

  /// `rewrite(call)` must add() whatever replaces the call.
  void run(const auto& rewrite) {
    std::vector<BufferId> results;
    for (Call& call : old_calls_) {
      if (call.layer->traits().writes_host) results.push_back(call.output);
      rewrite(std::move(call));
    }
    remove_unused(program_.calls, program_.buffers.size(), results);
  }

  void add(Call call) {
    producers_[call.output] = program_.calls.size();
    program_.calls.push_back(std::move(call));
  }

  /// A buffer with one reader.
  BufferId new_int8_buffer(const Dims& dims) {
    program_.buffers.push_back({dims, ElementType::uint8});
    readers_.push_back(1);
    return std::ssize(program_.buffers) - 1;
  }

  Dims dims(BufferId value) const { return program_.buffers[value].dims; }

  /// Valid until the next add().
  const Call& producer(BufferId value) const { return program_.calls[producers_.at(value)]; }
  bool has_one_reader(BufferId value) const { return readers_[value] == 1; }

 private:
  Program& program_;
  std::vector<Call> old_calls_;
  std::vector<int> readers_;
  std::map<BufferId, std::size_t> producers_;
};

bool has_curve(const Call& call) { return call.activation.curve != Activation::Curve::none; }

/// Quantize(select(a, b)) is select(Quantize(a), Quantize(b)), which the next passes can remove.
void quantize_before_selecting(Pass& pass, Call call) {
  const auto starts_as_int8 = [&](BufferId value) {
    const Call* producer = &pass.producer(value);
    while (producer->layer->traits().selects) producer = &pass.producer(producer->inputs[0]);
    return producer->layer->dequantizes() || producer->layer->traits().requantizes;
  };
  if (!call.layer->quantizes() || !pass.has_one_reader(call.inputs[0]))
    return pass.add(std::move(call));
  Call selector = pass.producer(call.inputs[0]);
  if (!selector.layer->traits().selects || std::ranges::none_of(selector.inputs, starts_as_int8)) {
    return pass.add(std::move(call));
  }
  for (BufferId& input : selector.inputs) {
    Call quantize = call;
    quantize.inputs[0] = input;
    quantize.output = input = pass.new_int8_buffer(pass.dims(input));
    quantize_before_selecting(pass, std::move(quantize));
  }
  selector.output = call.output;
  pass.add(std::move(selector));
}

/// Turns any elementwise chain that depends on one int8 tensor into a 256-entry lookup table.
class Tabulator {
 public:
  explicit Tabulator(Pass& pass) : pass_(pass) {}

  void rewrite(Call call) {
    for (BufferId& input : call.inputs) {
      if (const auto same = aliases_.find(input); same != aliases_.end()) input = same->second;
    }
    const std::optional<Table> table = tabulate(call);
    if (table) tables_[call.output] = *table;
    if (table && call.layer->quantizes()) {
      if (table->outcomes == every_byte()) {
        aliases_[call.output] = table->source;
        return;
      }
      Int8Table bytes;
      std::ranges::copy(table->outcomes, bytes.begin());
      call = {call.name, table->op, std::make_shared<Lookup>(bytes), {table->source}, call.output};
    }
    pass_.add(std::move(call));
  }

 private:
  using Outcomes = std::array<float, 256>;

  struct Table {
    BufferId source = no_buffer;
    Outcomes outcomes;
    std::string op = "QuantizeLinear";  ///< The last operator other than Q or DQ.
  };

  static Outcomes every_byte() {
    Outcomes bytes;
    std::iota(bytes.begin(), bytes.end(), 0.0F);
    return bytes;
  }

  std::optional<Table> tabulate(const Call& call) const {
    const Layer& layer = *call.layer;
    if (!layer.traits().maps_elements) return std::nullopt;
    const auto table_of = [&](BufferId value) -> std::optional<Table> {
      if (const auto found = tables_.find(value); found != tables_.end()) return found->second;
      return layer.dequantizes() ? std::optional(Table{value, every_byte()}) : std::nullopt;
    };
    std::optional<Table> table = table_of(call.inputs.front());
    const std::optional<Table> last = table_of(call.inputs.back());
    if (!table || !last || table->source != last->source) return std::nullopt;
    const bool is_activated = layer.traits().fuses_activation;
    std::ranges::transform(table->outcomes, last->outcomes, table->outcomes.begin(),
                           [&](float a, float b) {
                             const float result = layer.map_element(a, b);
                             return is_activated ? apply(call.activation, result) : result;
                           });
    if (!layer.quantizes() && !layer.dequantizes()) table->op = call.op;
    return table;
  }

  Pass& pass_;
  std::map<BufferId, Table> tables_;
  std::map<BufferId, BufferId> aliases_;
};

/// The int8 convolution that produces a value, if a residual can still be fused into it.
const Call* open_convolution(const Pass& pass, BufferId value) {
  const Call& call = pass.producer(value);
  const bool open = call.layer->traits().requantizes && pass.has_one_reader(value) &&
                    call.residual == no_buffer && call.activation == Activation{} &&
                    call.quantizations.factors == nullptr;
  return open ? &call : nullptr;
}

/// Fuses Add(convolution, residual), with or without a Q/DQ pair after the convolution.
std::optional<Call> add_in_convolution(const Pass& pass, const Call& sum) {
  if (sum.layer->binary_operation() != Arithmetic::add ||
      pass.dims(sum.inputs[0]) != pass.dims(sum.inputs[1])) {
    return std::nullopt;
  }
  for (const int side : {0, 1}) {
    const Call& addend = pass.producer(sum.inputs[side]);
    const Call& other = pass.producer(sum.inputs[1 - side]);
    const std::optional<Quantization> rounded = addend.layer->dequantizes();
    const std::optional<Quantization> residual = other.layer->dequantizes();
    const Call* convolution = open_convolution(pass, rounded ? addend.inputs[0] : addend.output);
    if (!residual || convolution == nullptr || !pass.has_one_reader(addend.output) ||
        (rounded && *rounded != convolution->quantizations.output)) {
      continue;
    }
    Call fused = *convolution;
    fused.op += "+" + sum.op;
    fused.activation = sum.activation;
    fused.residual = other.inputs[0];
    fused.quantizations.residual = *residual;
    fused.quantizations.addend = rounded;
    return fused;
  }
  return std::nullopt;
}

/// The same call, reading the int8 tensors that its inputs were dequantized from.
std::optional<Call> read_int8(const Pass& pass, Call call) {
  if (!call.layer->traits().supports_int8) return std::nullopt;
  for (BufferId& input : call.inputs) {
    const Call& producer = pass.producer(input);
    const std::optional<Quantization> quantization = producer.layer->dequantizes();
    if (!quantization || pass.dims(input).h * pass.dims(input).w > largest_int8_window)
      return std::nullopt;
    call.quantizations.inputs.push_back(*quantization);
    input = producer.inputs[0];
  }
  return call;
}

/// The call that makes a Quantize's input, if nothing else reads that.
const Call* feeder_of(const Pass& pass, const Call& quantize) {
  return pass.has_one_reader(quantize.inputs[0]) ? &pass.producer(quantize.inputs[0]) : nullptr;
}

/// Takes in the multiplication by a constant for each channel that equalization leaves.
void absorb_factors(const Pass& pass, Call& quantize) {
  const Call* feeder = feeder_of(pass, quantize);
  if (feeder == nullptr || feeder->activation != Activation{}) return;
  const std::span<const float> factors = feeder->layer->channel_factors();
  if (factors.size() < 2 || std::ssize(factors) != pass.dims(feeder->inputs[0]).c) return;
  quantize.quantizations.factors = factors.data();
  quantize.inputs[0] = feeder->inputs[0];
}

/// Takes in the multiplication by a squeeze-and-excitation gate.
void absorb_gate(const Pass& pass, Call& quantize) {
  const Call* feeder = feeder_of(pass, quantize);
  if (feeder == nullptr || feeder->activation != Activation{} ||
      feeder->layer->binary_operation() != Arithmetic::multiply) {
    return;
  }
  const Dims whole = pass.dims(quantize.output);
  for (const int side : {0, 1}) {
    if (pass.dims(feeder->inputs[side]) != whole || whole.h * whole.w == 1 ||
        pass.dims(feeder->inputs[1 - side]) != Dims{.n = whole.n, .c = whole.c}) {
      continue;
    }
    quantize.op = feeder->op + "+" + quantize.op;
    quantize.inputs = {feeder->inputs[side], feeder->inputs[1 - side]};
    return;
  }
}

/// The call before a Quantize, in a form that can write int8.
std::optional<Call> writer_for(const Pass& pass, const Call& quantize) {
  const Call* feeder = feeder_of(pass, quantize);
  if (feeder == nullptr) return std::nullopt;
  if (feeder->layer->traits().requantizes && is_applied_in_registers(feeder->activation))
    return *feeder;
  if (has_curve(*feeder) || quantize.quantizations.factors != nullptr) return std::nullopt;
  const std::optional<Call> adding = add_in_convolution(pass, *feeder);
  return adding ? adding : read_int8(pass, *feeder);
}

/// Fuses a Quantize with the layers before it.
void write_int8(Pass& pass, Call call) {
  const std::optional<Quantization> quantization = call.layer->quantizes();
  if (!quantization) return pass.add(std::move(call));
  absorb_factors(pass, call);
  std::optional<Call> fused = writer_for(pass, call);
  if (!fused) {
    absorb_gate(pass, call);
    return pass.add(std::move(call));
  }
  fused->output = call.output;
  fused->quantizations.output = *quantization;
  fused->quantizations.factors = call.quantizations.factors;
  pass.add(*std::move(fused));
}

}  // namespace

void fuse_int8(Program& program) {
  if (std::ranges::all_of(program.buffers, &Buffer::is_float32)) return;
  Pass selecting(program);
  selecting.run([&](Call call) { quantize_before_selecting(selecting, std::move(call)); });

  Pass tabulating(program);
  Tabulator tabulator(tabulating);
  tabulating.run([&](Call call) { tabulator.rewrite(std::move(call)); });

  Pass writing(program);
  writing.run([&](Call call) { write_int8(writing, std::move(call)); });
}

}  // namespace ferry::cpu
