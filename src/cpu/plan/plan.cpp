#include "cpu/plan/plan.h"

#include "cpu/plan/program.h"

namespace ferry::cpu {
namespace {

Operands place_operands(const Call& call, const Program& program, const MemoryLayout& layout,
                        std::byte* memory) {
  const auto view = [&]<typename T>(BufferId value, T /*element*/) {
    if (value == no_buffer) return ViewOf<T>{};
    const Buffer& buffer = program.buffers[value];
    const auto [offset, stride] = layout.places[value];
    T* data = buffer.type == element_type_of<T>() ? reinterpret_cast<T*>(memory + offset) : nullptr;
    return ViewOf<T>{data, buffer.dims, stride};
  };
  const auto floats = [&](BufferId value) { return view(value, float{}); };
  const auto bytes = [&](BufferId value, const Quantization& quantization) {
    return Int8View{view(value, std::uint8_t{}), quantization};
  };

  Call::Quantizations quantizations = call.quantizations;
  quantizations.inputs.resize(call.inputs.size());
  Operands operands{.output = floats(call.output),
                    .residual = floats(call.residual),
                    .int8_output = bytes(call.output, quantizations.output),
                    .int8_residual = bytes(call.residual, quantizations.residual),
                    .addend = quantizations.addend,
                    .activation = call.activation};
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    operands.inputs.push_back(floats(call.inputs[i]));
    operands.int8_inputs.push_back(bytes(call.inputs[i], quantizations.inputs[i]));
    operands.is_prepadded = program.buffers[call.inputs[i]].is_prepadded;
    operands.follows_relu = program.buffers[call.inputs[i]].follows_relu;
  }
  return operands;
}

double bytes_moved(const Call& call, const Program& program) {
  double bytes = program.buffers[call.output].size();
  for (const BufferId value : call.reads()) bytes += program.buffers[value].size();
  const Layer::Traits traits = call.layer->traits();
  return traits.reads_host || traits.writes_host ? 2 * bytes : bytes;
}

}  // namespace

Plan::Plan(const Network& network, Integers sizes, const Machine& machine, int thread_count,
           const std::function<std::byte*(std::size_t)>& reserve)
    : signature(std::move(sizes)),
      threads(thread_count),
      inputs(network.inputs.size()),
      outputs(network.outputs.size()) {
  const FlushDenormals flush;  // Scheduling may transform weights.
  Program program = trace(network, *this);
  fuse(program);
  chain(program, machine, threads);
  const MemoryLayout layout = lay_out_memory(program, machine);
  std::byte* memory = reserve(layout.size);
  for (const Call& call : program.calls) {
    Job job = call.layer->schedule(place_operands(call, program, layout, memory), machine, threads);
    if (job.tasks == 0) continue;
    scratch_bytes = std::max(scratch_bytes, round_up(job.scratch_bytes, cache_line_bytes));
    job.bytes += bytes_moved(call, program);
    jobs.push_back(std::move(job));
    labels.push_back({call.name, call.op, call.layer});
  }
}

}  // namespace ferry::cpu
