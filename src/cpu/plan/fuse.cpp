#include <map>
#include <utility>

#include "cpu/layers/activation.h"
#include "cpu/layers/scale_channels.h"
#include "cpu/plan/program.h"

namespace ferry::cpu {
namespace {

class Fuser {
 public:
  explicit Fuser(Program& program)
      : program_(program), producers_(program.buffers.size()), readers_(program.buffers.size()) {
    for (Call& call : program.calls) {
      producers_[call.output] = &call;
      for (const BufferId input : call.reads()) ++readers_[input];
    }
  }

  /// x * sigmoid(x) is SiLU, and x * hard_sigmoid(x) is hard-swish.
  void fuse_gate(Call& call) {
    using enum Activation::Curve;
    if (call.layer->binary_operation() != Arithmetic::multiply) return;
    for (const int side : {0, 1}) {
      Call* gate = sole_feeder(call.inputs[side]);
      if (gate == nullptr) continue;
      Activation activation = gate->layer->activation().value_or(Activation{});
      if (activation.curve != sigmoid && activation.curve != hard_sigmoid) continue;
      if (gate->inputs[0] != call.inputs[1 - side]) continue;
      activation.curve = activation.curve == sigmoid ? silu : hard_swish;
      gate->layer = std::make_shared<ActivationLayer>(activation);
      --readers_[gate->inputs[0]];
      return absorb(*gate, call);
    }
  }

  /// A constant factor or offset for each channel joins the scaling before it, as in a group norm.
  void fuse_channel_terms(Call& call) {
    const std::span<const float> factors = call.layer->channel_factors();
    const std::span<const float> row = factors.empty() ? call.layer->channel_offsets() : factors;
    if (row.size() < 2 || std::ssize(row) != program_.buffers[call.inputs[0]].dims.c) return;
    Call* producer = sole_feeder(call.inputs[0]);
    if (producer == nullptr || producer->residual != no_buffer ||
        producer->activation != Activation{} || producer->terms.offsets != nullptr ||
        (!factors.empty() && producer->terms.factors != nullptr)) {
      return;
    }
    // Before a Quantize, the factors have a better place.
    if (!has_int8_ && multiplies_by_rows(*producer))
      producer->layer = std::make_shared<ScaleChannels>();
    if (!producer->layer->traits().fuses_channel_terms) return;
    (factors.empty() ? producer->terms.offsets : producer->terms.factors) = row.data();
    absorb(*producer, call);
  }

  /// Into a layer that has the trait.
  void fuse_residual(Call& call, bool Layer::Traits::* trait) {
    if (call.layer->binary_operation() != Arithmetic::add ||
        !program_.buffers[call.output].is_float32()) {
      return;
    }
    if (program_.buffers[call.inputs[0]].dims != program_.buffers[call.inputs[1]].dims) return;
    // Prefer the later producer: its input is still in cache.
    const int later = producers_[call.inputs[0]] < producers_[call.inputs[1]] ? 1 : 0;
    for (const int side : {later, 1 - later}) {
      Call* producer = sole_feeder(call.inputs[side]);
      if (producer != nullptr && producer->layer->traits().*trait &&
          producer->residual == no_buffer && producer->activation == Activation{}) {
        producer->residual = call.inputs[1 - side];
        producer->activation = call.activation;
        return absorb(*producer, call);
      }
    }
  }

  void fuse_activation(Call& call) {
    const std::optional<Activation> activation = call.layer->activation();
    Call* producer = activation ? sole_feeder(call.inputs[0]) : nullptr;
    if (producer != nullptr && producer->layer->traits().fuses_activation &&
        producer->activation == Activation{}) {
      producer->activation = *activation;
      absorb(*producer, call);
    }
  }

 private:
  bool multiplies_by_rows(const Call& call) const {
    if (call.layer->binary_operation() != Arithmetic::multiply) return false;
    const Dims& whole = program_.buffers[call.inputs[0]].dims;
    return program_.buffers[call.inputs[1]].dims == Dims{.n = whole.n, .c = whole.c};
  }

  /// The call that makes a value, if only one other reads it.
  Call* sole_feeder(BufferId value) const {
    return readers_[value] == 1 ? producers_[value] : nullptr;
  }

  /// The fused call takes the consumer's position, where the inputs of both are ready.
  static void absorb(Call& producer, Call& consumer) {
    producer.op += "+" + consumer.op;
    producer.output = consumer.output;
    consumer = std::exchange(producer, {});
  }

  Program& program_;
  std::vector<Call*> producers_;
  std::vector<int> readers_;
  bool has_int8_ = !std::ranges::all_of(program_.buffers, &Buffer::is_float32);
};

/// After concat(a, b), concat(a, b, c) becomes concat(concat(a, b), c). The two then share memory,
/// and a DenseNet block copies nothing.
void chain_concats(Program& program) {
  std::map<std::vector<BufferId>, BufferId> made;
  for (Call& call : program.calls) {
    if (!call.layer->traits().concatenates) continue;
    std::vector<BufferId> prefix = call.inputs;
    made.emplace(prefix, call.output);
    prefix.pop_back();
    if (const auto found = made.find(prefix); found != made.end()) {
      call.inputs = {found->second, call.inputs.back()};
    }
  }
}

/// A Concat of all the slices of a tensor, as in YOLO's C2f block, takes the tensor itself, which
/// is then written in its place.
void rejoin_slices(Program& program) {
  std::map<BufferId, std::pair<BufferId, Range>> slices;
  for (Call& call : program.calls) {
    if (call.inputs.size() == 1) {
      if (const auto first = call.layer->channel_slice(program.buffers[call.inputs[0]].dims))
        slices[call.output] = {call.inputs[0],
                               {*first, *first + program.buffers[call.output].dims.c}};
    }
    for (auto first = call.inputs.begin();
         call.layer->traits().concatenates && first != call.inputs.end(); ++first) {
      if (!slices.contains(*first)) continue;
      const BufferId whole = slices[*first].first;
      auto last = first;
      Index covered = 0;
      for (; last != call.inputs.end() && slices.contains(*last) && slices[*last].first == whole &&
             slices[*last].second.begin == covered;
           ++last)
        covered = slices[*last].second.end;
      Dims joined = program.buffers[*first].dims;
      joined.c = covered;
      if (joined != program.buffers[whole].dims || last == first) continue;
      *first = whole;
      call.inputs.erase(first + 1, last);
    }
  }
}

void mark_relu_results(Program& program) {
  const auto follows_relu = [&](BufferId value) { return program.buffers[value].follows_relu; };
  for (const Call& call : program.calls) {
    const bool keeps_zeros =
        call.layer->traits().selects || call.layer->binary_operation() == Arithmetic::multiply;
    program.buffers[call.output].follows_relu =
        call.layer->activation().value_or(call.activation).low == 0 ||
        (keeps_zeros && std::ranges::any_of(call.inputs, follows_relu));
  }
}

}  // namespace

void fuse(Program& program) {
  Fuser fuser(program);
  for (Call& call : program.calls) fuser.fuse_gate(call);
  for (Call& call : program.calls) {
    if (call.layer == nullptr) continue;
    fuser.fuse_channel_terms(call);
    fuser.fuse_residual(call, &Layer::Traits::fuses_residual);
    fuser.fuse_activation(call);
  }
  const auto is_absorbed = [](const Call& call) { return call.layer == nullptr; };
  std::erase_if(program.calls, is_absorbed);

  // Only the sums that are left in float after this can take an int8 layer's floats.
  fuse_int8(program);
  Fuser in_float(program);
  for (Call& call : program.calls) in_float.fuse_residual(call, &Layer::Traits::requantizes);
  std::erase_if(program.calls, is_absorbed);
  rejoin_slices(program);
  chain_concats(program);
  mark_relu_results(program);
}

void remove_unused(std::vector<Call>& calls, std::size_t buffer_count,
                   std::span<const BufferId> kept) {
  std::vector<bool> needed(buffer_count);
  for (const BufferId value : kept) needed[value] = true;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    if (call->layer == nullptr || !needed[call->output]) continue;
    for (const BufferId value : call->reads()) needed[value] = true;
  }
  std::erase_if(calls,
                [&](const Call& call) { return call.layer == nullptr || !needed[call.output]; });
}

}  // namespace ferry::cpu
