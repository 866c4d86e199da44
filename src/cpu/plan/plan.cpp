#include "cpu/plan/plan.h"

#include <utility>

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
                    .activation = call.activation,
                    .terms = call.terms,
                    .live = {floats(call.lengths), call.padded_length},
                    .has_outliers = call.has_outliers};
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    operands.inputs.push_back(floats(call.inputs[i]));
    operands.int8_inputs.push_back(bytes(call.inputs[i], quantizations.inputs[i]));
    operands.is_prepadded = buffers[call.inputs[i]].is_prepadded;
    operands.follows_relu = buffers[call.inputs[i]].follows_relu;
  }
  return operands;
}

Plan::Plan(std::shared_ptr<const Blueprint> shared, const Network& network, const Machine& machine,
           std::byte* memory)
    : blueprint(std::move(shared)) {
  const FlushDenormals flush;  // Scheduling may transform weights.
  host.inputs.resize(network.inputs.size());
  host.outputs.resize(network.outputs.size());
  const Program& program = blueprint->program;
  const MemoryLayout& layout = blueprint->layout;
  const auto data_of = [&](BufferId value) {
    return std::pair(memory + layout.places[value].offset, layout.places[value].stride);
  };
  BufferId last_written = no_buffer;
  for (const Call& call : program.calls) {
    Operands operands = operands_of(call, program.buffers, data_of);
    operands.host = &host;
    Job job = call.layer->schedule(operands, machine, blueprint->key.threads);
    spreads_outliers |= job.spreads_outliers;
    const BufferId before = std::exchange(last_written, job.tasks > 0 ? call.output : no_buffer);
    if (job.tasks == 0) continue;
    if (call.layer->traits().follows_tasks && call.inputs[0] == before && jobs.back().pixels_of) {
      join(jobs.back(), job);
      continue;
    }
    Index& room = job.shares_scratch ? shared_scratch_bytes : scratch_bytes;
    room = std::max(room, round_up(job.scratch_bytes, cache_line_bytes));
    job.bytes += bytes_moved(call, program);
    std::vector<Job> then = std::move(job.then);
    jobs.push_back(std::move(job));
    std::ranges::move(then, std::back_inserter(jobs));
    calls.resize(jobs.size(), &call);
  }
}

}  // namespace ferry::cpu
