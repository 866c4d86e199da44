#include "cpu/plan/plan.h"

#include <map>

#include "cpu/layers/lowering.h"
#include "cpu/layers/planar.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

/// Gives every value its size, and adds the calls that bring inputs in and take outputs out.
class ProgramBuilder {
 public:
  ProgramBuilder(const Network& network, Plan& plan) : network_(network), plan_(plan) {
    program_.values = network.values;
    for (std::size_t i = 0; i < network.inputs.size(); ++i) {
      program_.values[network.inputs[i].value].dims = plan.input_dims[i];
      unloaded_[network.inputs[i].value] = i;
    }
  }

  Program build() && {
    for (Call call : network_.calls) {
      const Dims output = output_dims(call);
      for (ValueId& input : call.inputs) input = load(input, *call.layer);
      program_.values[call.output].dims = output;
      program_.calls.push_back(std::move(call));
    }
    for (std::size_t i = 0; i < network_.outputs.size(); ++i) {
      const auto& [value, name, rank, is_signed] = network_.outputs[i];
      plan_.output_shapes.push_back(shape_of(program_.values[value].dims, rank));
      add({name,
           "output",
           std::make_shared<Store>(&plan_.outputs[i], is_signed),
           {value},
           new_value(value, false)});
    }
    return std::move(program_);
  }

 private:
  Dims output_dims(const Call& call) const {
    constexpr double most_elements = 1e12;
    std::vector<Dims> inputs;
    inputs.reserve(call.inputs.size());
    for (const ValueId input : call.inputs) inputs.push_back(program_.values[input].dims);
    try {
      const Dims dims = call.layer->output_dims(inputs);
      if (1.0 * dims.n * dims.h * dims.w * std::max<Index>(dims.c, 1) > most_elements) {
        throw Error("the result would not fit in memory");
      }
      return dims;
    } catch (const Error& error) {
      throw Error(call.op + " node \"" + call.name + "\": " + error.what());
    }
  }

  /// The value that `reader` should read. An input is converted just before it is first needed.
  ValueId load(ValueId value, const Layer& reader) {
    const auto found = unloaded_.find(value);
    if (found == unloaded_.end()) return value;
    const std::size_t port = found->second;
    const std::optional<Window> frame = reader.frame(plan_.input_dims[port]);
    const ValueId loaded = frame ? new_value(value, true) : value;
    if (!frame) unloaded_.erase(found);
    const auto layer = std::make_shared<Load>(&plan_.inputs[port], network_.inputs[port].is_signed,
                                              plan_.input_dims[port], frame);
    add({network_.inputs[port].name, "input", layer, {}, loaded});
    return loaded;
  }

  ValueId new_value(ValueId like, bool framed) {
    program_.values.push_back({.bytes = program_.values[like].bytes, .framed = framed});
    return std::ssize(program_.values) - 1;
  }

  void add(Call call) {
    program_.values[call.output].dims = output_dims(call);
    program_.calls.push_back(std::move(call));
  }

  const Network& network_;
  Plan& plan_;
  Program program_;
  std::map<ValueId, std::size_t> unloaded_;
};

Operands place_operands(const Call& call, const Program& program, const MemoryLayout& layout,
                        std::byte* memory) {
  const auto view = [&]<typename T>(ValueId value, T /*element*/) {
    if (value == no_value) return ViewOf<T>{};
    const Buffer& buffer = program.values[value];
    const auto [offset, stride] = layout.places[value];
    T* data = buffer.element_size() == sizeof(T) ? reinterpret_cast<T*>(memory + offset) : nullptr;
    return ViewOf<T>{data, buffer.dims, stride};
  };
  const auto floats = [&](ValueId value) { return view(value, float{}); };
  const auto bytes = [&](ValueId value, const Quantization& quantization) {
    return ByteView{view(value, std::uint8_t{}), quantization};
  };

  Call::Quantizations quantizations = call.quantizations;
  quantizations.inputs.resize(call.inputs.size());
  Operands operands{.output = floats(call.output),
                    .residual = floats(call.residual),
                    .byte_output = bytes(call.output, quantizations.output),
                    .byte_residual = bytes(call.residual, quantizations.residual),
                    .addend = quantizations.addend,
                    .activation = call.activation};
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    operands.inputs.push_back(floats(call.inputs[i]));
    operands.byte_inputs.push_back(bytes(call.inputs[i], quantizations.inputs[i]));
    operands.framed = program.values[call.inputs[i]].framed;
  }
  return operands;
}

}  // namespace

Plan::Plan(const Network& network, std::vector<Dims> dims, const Machine& machine, int thread_count,
           const std::function<std::byte*(std::size_t)>& reserve)
    : input_dims(std::move(dims)),
      threads(thread_count),
      inputs(network.inputs.size()),
      outputs(network.outputs.size()) {
  const FlushDenormals flush;  // Scheduling may transform weights.
  Program program = ProgramBuilder(network, *this).build();
  fuse(program);
  const MemoryLayout layout = lay_out_memory(program, machine);
  std::byte* memory = reserve(layout.size);
  for (const Call& call : program.calls) {
    Job job = call.layer->schedule(place_operands(call, program, layout, memory), machine, threads);
    if (job.tasks == 0) continue;
    scratch_bytes = std::max(scratch_bytes, round_up(job.scratch_bytes, cache_line_bytes));
    jobs.push_back(std::move(job));
    labels.push_back({call.name, call.op});
  }
}

}  // namespace ferry::cpu
