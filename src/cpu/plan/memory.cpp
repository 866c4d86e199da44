#include "cpu/plan/program.h"

namespace ferry::cpu {
namespace {

/// Buffer aliasing: which buffer each one lies inside, and at which channel.
class Nesting {
 public:
  struct Home {
    BufferId value = no_buffer;
    Index channel = 0;
  };

  explicit Nesting(std::size_t values) : hosts_(values), is_shared_(values) {}

  /// Kernels write whole vectors, so an input must start on a vector boundary, and end on one
  /// unless it is the last.
  void nest_concat(const Program& program, const Call& concat, Index lanes) {
    is_shared_[concat.output] = true;
    const Index total = program.buffers[concat.output].dims.c;
    Index channel = 0;
    for (const BufferId input : concat.inputs) {
      const Index end = channel + program.buffers[input].dims.c;
      if (hosts_[input].value == no_buffer && channel % lanes == 0 &&
          (end % lanes == 0 || end == total)) {
        hosts_[input] = {concat.output, channel};
        is_shared_[input] = true;
      }
      channel = end;
    }
  }

  /// A slice of channels that is only read can stay where it is.
  void nest_slice(const Program& program, const Call& call) {
    if (call.inputs.size() != 1 || is_shared_[call.output] ||
        !program.buffers[call.output].is_float32())
      return;
    const auto first = call.layer->channel_slice(program.buffers[call.inputs[0]].dims);
    if (!first) return;
    hosts_[call.output] = {call.inputs[0], *first};
    is_shared_[call.output] = is_shared_[call.inputs[0]] = true;
  }

  /// Runs a call in place on an operand that nothing reads afterwards, which is warm in cache.
  void nest_in_place(const Program& program, const Call& call,
                     const std::vector<const Call*>& last_readers) {
    if (is_shared_[call.output]) return;
    std::vector<BufferId> operands;
    if (call.layer->traits().supports_in_place) operands = call.inputs;
    if (call.residual != no_buffer && std::ranges::count(call.inputs, call.residual) == 0)
      operands.push_back(call.residual);
    for (const BufferId operand : operands) {
      if (last_readers[operand] == &call && !is_shared_[operand] &&
          program.buffers[operand].dims == program.buffers[call.output].dims &&
          program.buffers[operand].type == program.buffers[call.output].type) {
        hosts_[operand] = {call.output, 0};
        return;
      }
    }
  }

  std::vector<Home> homes() const {
    std::vector<Home> homes(hosts_.size());
    for (BufferId value = 0; value < std::ssize(homes); ++value) {
      Home& home = homes[value] = {value, 0};
      for (; hosts_[home.value].value != no_buffer; home.value = hosts_[home.value].value)
        home.channel += hosts_[home.value].channel;
    }
    return homes;
  }

 private:
  std::vector<Home> hosts_;
  std::vector<bool> is_shared_;
};

std::vector<Nesting::Home> find_homes(const Program& program, Index lanes) {
  Nesting nesting(program.buffers.size());
  std::vector<const Call*> last_readers(program.buffers.size());
  for (const Call& call : program.calls) {
    for (const BufferId value : call.reads()) last_readers[value] = &call;
    if (call.layer->traits().concatenates) nesting.nest_concat(program, call, lanes);
  }
  for (const Call& call : program.calls) nesting.nest_slice(program, call);
  for (const Call& call : program.calls) nesting.nest_in_place(program, call, last_readers);
  return nesting.homes();
}

/// Tensors of similar size reuse a slot, centred in it. Each thread then writes about where it
/// wrote before, and need not take those cache lines from another core.
class Slots {
 public:
  /// Takes the first free slot, so that the working set stays in recently used memory.
  std::size_t take(Index size) {
    constexpr Index most_ratio = 4;
    const auto find = [&](Index smallest) {
      return std::ranges::find_if(slots_, [&](const Slot& slot) {
        return slot.free && slot.size >= smallest && slot.size <= most_ratio * size;
      });
    };
    auto slot = find(size);
    if (slot == slots_.end()) slot = find(size / most_ratio);
    if (slot == slots_.end()) slot = slots_.emplace(slot);
    *slot = {std::max(slot->size, size), false};
    return slot - slots_.begin();
  }

  void release(std::size_t slot) { slots_[slot].free = true; }

  /// Where each begins, and where the last ends.
  std::vector<Index> bounds() const {
    std::vector<Index> bounds{0};
    for (const Slot& slot : slots_) bounds.push_back(bounds.back() + slot.size);
    return bounds;
  }

 private:
  struct Slot {
    Index size = 0;
    bool free = true;
  };
  std::vector<Slot> slots_;
};

}  // namespace

Index pixel_stride(const Buffer& buffer, const Machine& machine) {
  if (buffer.is_prepadded) return buffer.dims.c;
  // Pixels a multiple of 1 KiB apart would crowd into a few sets of the cache.
  const Index stride = machine.padded(buffer.dims.c);
  const Index size = buffer.element_size();
  return stride * size % 1024 == 0 ? stride + cache_line_bytes / size : stride;
}

MemoryLayout lay_out_memory(const Program& program, const Machine& machine) {
  const std::vector<Nesting::Home> homes = find_homes(program, machine.tile.lanes);
  const auto touched_by = [](const Call& call) {
    std::vector<BufferId> values = call.reads();
    values.push_back(call.output);
    // It may run beside the call before it.
    if (call.layer->traits().follows_tasks)
      std::ranges::copy((&call)[-1].reads(), std::back_inserter(values));
    return values;
  };
  std::vector<const Call*> last_users(homes.size());
  for (const Call& call : program.calls) {
    for (const BufferId value : touched_by(call)) last_users[homes[value].value] = &call;
  }

  const auto size_of = [&](const Buffer& buffer) {
    const Index size = buffer.dims.pixels() * pixel_stride(buffer, machine) * buffer.element_size();
    return round_up(std::max<Index>(size, 1), 2 * cache_line_bytes);
  };
  std::vector<std::optional<std::size_t>> slot_of(homes.size());
  Slots slots;
  for (const Call& call : program.calls) {
    const BufferId home = homes[call.output].value;
    if (!slot_of[home]) slot_of[home] = slots.take(size_of(program.buffers[home]));
    for (const BufferId value : touched_by(call)) {
      const BufferId owner = homes[value].value;
      if (last_users[owner] == &call) slots.release(*slot_of[owner]);
    }
  }

  const std::vector<Index> bounds = slots.bounds();
  MemoryLayout layout{std::vector<MemoryLayout::Place>(homes.size()),
                      bounds.back() + overrun_bytes};
  for (const Call& call : program.calls) {
    const auto [home, channel] = homes[call.output];
    const Buffer& buffer = program.buffers[home];
    const Index start = (bounds[*slot_of[home]] + bounds[*slot_of[home] + 1] - size_of(buffer)) / 2;
    layout.places[call.output] = {start + channel * buffer.element_size(),
                                  pixel_stride(buffer, machine)};
  }
  return layout;
}

}  // namespace ferry::cpu
