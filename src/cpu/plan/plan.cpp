#include "cpu/plan/plan.h"

#include <utility>
#include "cpu/plan/program.h"

namespace ferry::cpu {
namespace {

double bytes_moved(const Call& call, const Program& program) {
  double bytes = program.buffers[call.output].size();
  for (const BufferId value : call.reads()) bytes += program.buffers[value].size();
  const Layer::Traits traits = call.layer->traits();
  return traits.reads_host || traits.writes_host ? 2 * bytes : bytes;
}

/// Does the second job's work within the tasks of the first.
void join(Job& first, const Job& second) {
  first.kernel += ", " + second.kernel;
  first.run = [run = first.run, pixels_of = first.pixels_of, then = second.run_on_pixels](
                  Index task, std::byte* scratch) {
    run(task, scratch);
    then(pixels_of(task));
  };
}

}  // namespace

Operands operands_of(const Call& call, const std::vector<Buffer>& buffers,
                     const std::function<std::pair<std::byte*, Index>(BufferId)>& data_of) {
  const auto view = [&]<typename T>(BufferId value, T /*element*/) {
    if (value == no_buffer) return ViewOf<T>{};
    const Buffer& buffer = buffers[value];
    const auto [address, stride] = data_of(value);
    T* data = buffer.type == element_type_of<T>() ? reinterpret_cast<T*>(address) : nullptr;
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
                    .factors = quantizations.factors,
                    .activation = call.activation};
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    operands.inputs.push_back(floats(call.inputs[i]));
    operands.int8_inputs.push_back(bytes(call.inputs[i], quantizations.inputs[i]));
    operands.is_prepadded = buffers[call.inputs[i]].is_prepadded;
    operands.follows_relu = buffers[call.inputs[i]].follows_relu;
  }
  return operands;
}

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
  const auto data_of = [&](BufferId value) {
    return std::pair(memory + layout.places[value].offset, layout.places[value].stride);
  };
  BufferId last_written = no_buffer;
  for (const Call& call : program.calls) {
    Job job = call.layer->schedule(operands_of(call, program.buffers, data_of), machine, threads);
    const BufferId before = std::exchange(last_written, job.tasks > 0 ? call.output : no_buffer);
    if (job.tasks == 0) continue;
    if (call.layer->traits().follows_tasks && call.inputs[0] == before && jobs.back().pixels_of) {
      join(jobs.back(), job);
      continue;
    }
    scratch_bytes = std::max(scratch_bytes, round_up(job.scratch_bytes, cache_line_bytes));
    job.bytes += bytes_moved(call, program);
    jobs.push_back(std::move(job));
    labels.push_back({call.name, call.op, call.layer});
  }
}

}  // namespace ferry::cpu
