#include <map>

#include "cpu/layers/concat.h"
#include "cpu/plan/program.h"

namespace ferry::cpu {
namespace {

/// Which value's memory each value lies in, and from which channel.
class Nesting {
 public:
  struct Home {
    ValueId value = no_value;
    Index channel = 0;
  };

  explicit Nesting(std::size_t values) : hosts_(values), in_concat_(values) {}

  /// Kernels write whole vectors, so an input must start on one and leave no lanes to its
  /// neighbour.
  void nest_concat(const Program& program, const Call& concat, Index lanes) {
    in_concat_[concat.output] = true;
    const Index total = program.values[concat.output].dims.c;
    Index channel = 0;
    for (const ValueId input : concat.inputs) {
      const Index end = channel + program.values[input].dims.c;
      if (hosts_[input].value == no_value && channel % lanes == 0 &&
          (end % lanes == 0 || end == total)) {
        hosts_[input] = {concat.output, channel};
        in_concat_[input] = true;
      }
      channel = end;
    }
  }

  /// Lets a call write over an operand that nothing reads afterwards, which is warm in cache.
  void nest_in_place(const Program& program, const Call& call,
                     const std::vector<const Call*>& last_readers) {
    if (in_concat_[call.output]) return;
    std::vector<ValueId> operands;
    if (call.layer->abilities().in_place) operands = call.inputs;
    if (call.residual != no_value && std::ranges::count(call.inputs, call.residual) == 0)
      operands.push_back(call.residual);
    for (const ValueId operand : operands) {
      if (last_readers[operand] == &call && !in_concat_[operand] &&
          program.values[operand].dims == program.values[call.output].dims &&
          program.values[operand].bytes == program.values[call.output].bytes) {
        hosts_[operand] = {call.output, 0};
        return;
      }
    }
  }

  /// A host is always made after its guests, so going backwards resolves each in one step.
  std::vector<Home> homes(const Program& program) const {
    std::vector<Home> homes(hosts_.size());
    for (auto call = program.calls.rbegin(); call != program.calls.rend(); ++call) {
      const auto [host, channel] = hosts_[call->output];
      homes[call->output] = host == no_value
                                ? Home{call->output, 0}
                                : Home{homes[host].value, homes[host].channel + channel};
    }
    return homes;
  }

 private:
  std::vector<Home> hosts_;
  std::vector<bool> in_concat_;
};

std::vector<Nesting::Home> find_homes(const Program& program, Index lanes) {
  Nesting nesting(program.values.size());
  std::vector<const Call*> last_readers(program.values.size());
  for (const Call& call : program.calls) {
    for (const ValueId value : call.reads()) last_readers[value] = &call;
    if (call.layer_as<Concat>() != nullptr) {
      nesting.nest_concat(program, call, lanes);
    }
  }
  for (const Call& call : program.calls) nesting.nest_in_place(program, call, last_readers);
  return nesting.homes(program);
}

/// First fit, which keeps the work in the few megabytes that were touched last.
class Allocator {
 public:
  Index allocate(Index size) {
    Index offset = 0;
    for (const auto& [begin, end] : taken_) {
      if (offset + size <= begin) break;
      offset = end;
    }
    taken_[offset] = offset + size;
    peak_ = std::max(peak_, offset + size);
    return offset;
  }

  void release(Index offset) { taken_.erase(offset); }
  Index peak() const { return peak_; }

 private:
  std::map<Index, Index> taken_;
  Index peak_ = 0;
};

}  // namespace

Index pixel_stride(const Buffer& buffer, const Machine& machine) {
  if (buffer.framed) return buffer.dims.c;
  // Pixels a multiple of 1 KiB apart would crowd into a few sets of the cache.
  const Index stride = machine.padded(buffer.dims.c);
  const Index size = buffer.element_size();
  return stride * size % 1024 == 0 ? stride + cache_line_bytes / size : stride;
}

MemoryLayout lay_out_memory(const Program& program, const Machine& machine) {
  const std::vector<Nesting::Home> homes = find_homes(program, machine.tile.lanes);
  const auto touched_by = [](const Call& call) {
    std::vector<ValueId> values = call.reads();
    values.push_back(call.output);
    return values;
  };
  std::vector<const Call*> last_users(homes.size());
  for (const Call& call : program.calls) {
    for (const ValueId value : touched_by(call)) last_users[homes[value].value] = &call;
  }

  MemoryLayout layout{.places = std::vector<MemoryLayout::Place>(homes.size())};
  std::vector<std::optional<Index>> offsets(homes.size());
  Allocator allocator;
  for (const Call& call : program.calls) {
    const auto [home, channel] = homes[call.output];
    const Index stride = pixel_stride(program.values[home], machine);
    const Index element = program.values[home].element_size();
    if (!offsets[home]) {
      const Index size = std::max<Index>(program.values[home].dims.pixels() * stride * element, 1);
      offsets[home] = allocator.allocate(round_up(size, cache_line_bytes));
    }
    layout.places[call.output] = {*offsets[home] + channel * element, stride};
    for (const ValueId value : touched_by(call)) {
      const ValueId owner = homes[value].value;
      if (last_users[owner] == &call) allocator.release(*offsets[owner]);
    }
  }
  layout.size = allocator.peak() + overrun_bytes;
  return layout;
}

}  // namespace ferry::cpu
