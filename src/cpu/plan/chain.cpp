// Depth-first fusion: consecutive layers run together, a band of rows at a time, so that the large
// tensors between them stay in cache. Examples: a MobileNet block, or a convolution and its pool.
#include <cstring>
#include <utility>

#include "cpu/layers/split.h"
#include "cpu/plan/program.h"

namespace ferry::cpu {
namespace {

constexpr std::size_t most_links = 8;
constexpr Index fewest_rows = 14;      ///< Per task, when a thread gets several.
constexpr Index rows_per_overlap = 3;  ///< The fewest output rows per recomputed halo row.

struct Link {
  Call call;  ///< It has no input if the layer reads the caller's tensor.
  std::vector<Buffer> buffers;

  Link(Call original, const Program& program) : call(std::move(original)) {
    const auto renumber = [&](BufferId& value) {
      if (value == no_buffer) return;
      buffers.push_back(program.buffers[value]);
      value = static_cast<BufferId>(buffers.size()) - 1;
    };
    std::ranges::for_each(call.inputs, renumber);
    renumber(call.output);
    renumber(call.residual);
    call.lengths = no_buffer;
  }

  /// Its tensors have their sizes and types. Their addresses are not to be used.
  Operands operands(const Machine& machine) const {
    static std::byte nowhere;
    return operands_of(call, buffers, [&](BufferId value) {
      return std::pair(&nowhere, pixel_stride(buffers[value], machine));
    });
  }
};

/// As Job::Band takes it, whichever type it has.
View band_view(const View& floats, const Int8View& bytes) {
  return floats.data ? floats
                     : View{reinterpret_cast<float*>(bytes.data), bytes.dims, bytes.stride};
}

/// A scheduled link.
struct Stage {
  Job::Band band;
  View output;
  Index element_size = 0;
  Index offset = 0;  ///< Of its output within the scratch, unless it is the last.

  Index row_bytes() const { return output.dims.w * output.stride * element_size; }

  /// The input rows that these output rows read.
  Range sources(Range rows, Index height) const {
    const Index first = std::clamp<Index>(band.rows.source(rows.begin, 0), 0, height);
    return {first, std::clamp<Index>(band.rows.source(rows.end - 1, 0) + band.rows.extent(), first,
                                     height)};
  }
};

class Runner {
 public:
  Runner(std::vector<Stage> stages, const View& input, Index layer_scratch, const Machine& machine)
      : stages_(std::move(stages)),
        input_(input),
        layer_scratch_(round_up(layer_scratch, cache_line_bytes)) {
    const Index height = stages_.back().output.dims.h;
    // Taller bands move fewer kept rows, and on AMD what spills from L2 comes back quickly.
    const Index room = machine.l2_bytes() / (machine.cpu.is_amd ? 2 : 3);
    while (band_height_ < height && lay_out(band_height_ + 1) <= room) ++band_height_;
    scratch_bytes_ = layer_scratch_ + lay_out(band_height_) + overrun_bytes;
  }

  Index scratch_bytes() const { return scratch_bytes_; }

  /// `rows` are rows of the last output, numbered across the whole batch.
  void run(Range rows, std::byte* scratch) const {
    const Index height = stages_.back().output.dims.h;
    while (rows.size() > 0) {
      const Index top = rows.begin % height;
      const Split bands(std::min(rows.size(), height - top),
                        divide_up(std::min(rows.size(), height - top), band_height_));
      std::array<Range, most_links> held{};
      for (Index i = 0; i < bands.size(); ++i) {
        run_band(rows.begin / height, {top + bands[i].begin, top + bands[i].end}, held, scratch);
      }
      rows.begin += bands[bands.size() - 1].end;
    }
  }

 private:
  /// Places each intermediate output in the scratch, and returns their total bytes.
  Index lay_out(Index band_height) {
    Index size = 0;
    Index rows = band_height;
    for (Index i = std::ssize(stages_) - 2; i >= 0; --i) {
      const Axis& reader = stages_[i + 1].band.rows;
      rows = std::min((rows - 1) * reader.stride + reader.extent(), stages_[i].output.dims.h);
      stages_[i].offset = layer_scratch_ + size;
      size += round_up(rows * stages_[i].row_bytes(), cache_line_bytes);
    }
    return size;
  }

  /// `held` says which rows of each output are in the scratch. Those still needed are kept.
  void run_band(Index n, Range band, std::span<Range> held, std::byte* scratch) const {
    const Index last = std::ssize(stages_) - 1;
    std::array<Range, most_links> missing{};
    std::array<Range, most_links> needed{};
    missing[last] = band;
    for (Index i = last - 1; i >= 0 && missing[i + 1].size() > 0; --i) {
      needed[i] = stages_[i + 1].sources(missing[i + 1], stages_[i].output.dims.h);
      missing[i] = {std::clamp(held[i].end, needed[i].begin, needed[i].end), needed[i].end};
    }

    View input = input_;
    for (Index i = 0; i <= last; ++i) {
      const Stage& stage = stages_[i];
      View output = stage.output;
      const auto pixel_at = [&](Index row) { return (n * output.dims.h + row) * output.dims.w; };
      if (i < last) {
        output.data = reinterpret_cast<float*>(scratch + stage.offset);
        output.first = pixel_at(needed[i].begin);
        if (const Index kept = missing[i].begin - needed[i].begin; kept > 0) {
          std::memmove(
              output.data,
              scratch + stage.offset + (needed[i].begin - held[i].begin) * stage.row_bytes(),
              kept * stage.row_bytes());
        }
        held[i] = needed[i];
      }
      if (missing[i].size() > 0) {
        stage.band.run(input, output, {pixel_at(missing[i].begin), pixel_at(missing[i].end)},
                       scratch);
      }
      input = output;
    }
  }

  std::vector<Stage> stages_;
  View input_;
  Index layer_scratch_;
  Index band_height_ = 1;
  Index scratch_bytes_ = 0;
};

class Chain : public Layer {
 public:
  explicit Chain(std::vector<Link> links) : links_(std::move(links)) {}

  Job schedule(const Operands& operands, const Machine& machine, int threads) const override {
    Job total{.kernel = "bands"};
    std::vector<Stage> stages;
    for (const Link& link : links_) {
      Operands own = link.operands(machine);
      own.host = operands.host;
      if (&link == &links_.back()) {
        own.output = operands.output;
        own.residual = operands.residual;
        own.int8_output = operands.int8_output;
        own.int8_residual = operands.int8_residual;
      }
      Job job = link.call.layer->schedule(own, machine, threads);
      total.flops += job.flops;
      total.bytes += job.bytes;
      total.scratch_bytes = std::max(total.scratch_bytes, job.scratch_bytes);
      if (job.arithmetic != "f32") total.arithmetic = job.arithmetic;
      if (job.take_skipped_flops) {
        total.take_skipped_flops = [earlier = total.take_skipped_flops,
                                    latest = job.take_skipped_flops] {
          return (earlier ? earlier() : 0) + latest();
        };
      }
      stages.push_back({std::move(job.band), band_view(own.output, own.int8_output),
                        link.buffers[link.call.output].element_size()});
    }
    const View input =
        operands.inputs.empty() ? View{} : band_view(operands.inputs[0], operands.int8_inputs[0]);
    const Runner runner(std::move(stages), input, total.scratch_bytes, machine);
    // Each task recomputes its halo rows, so keep the tasks few.
    const Index rows = operands.output.dims.n * operands.output.dims.h;
    const Split parts(
        rows, threads * std::clamp<Index>(rows / threads / fewest_rows, 1, threads == 1 ? 1 : 4));
    total.tasks = parts.size();
    total.scratch_bytes = runner.scratch_bytes();
    total.run = [=](Index task, std::byte* scratch) { runner.run(parts[task], scratch); };
    return total;
  }

 private:
  std::vector<Link> links_;
};

class Chainer {
 public:
  Chainer(Program& program, const Machine& machine, int threads)
      : program_(program), machine_(machine), threads_(threads), readers_(program.buffers.size()) {
    for (const Call& call : program.calls) {
      for (const BufferId value : call.reads()) ++readers_[value];
    }
  }

  void run() {
    const std::vector<Call> calls = std::exchange(program_.calls, {});
    for (auto first = calls.begin(); first != calls.end();) {
      auto end = first + 1;
      Index weights = 0;
      Index overlap = 0;
      // Every band reads all the weights, so they must fit in L2 together.
      while (end != calls.end() && std::cmp_less(end - first, most_links) &&
             is_worth_joining(end[-1], *end)) {
        const Job before = dry_run(end[-1]);
        const Job after = dry_run(*end);
        weights += static_cast<Index>((end == first + 1 ? before.bytes : 0) + after.bytes);
        // The halo: rows that two adjacent tasks both compute.
        overlap = (overlap + after.band.rows.extent() - 1) / after.band.rows.stride;
        const Dims& output = program_.buffers[end->output].dims;
        if (!before.band.run || !after.band.run || weights > machine_.l2_bytes() / 4 ||
            rows_per_overlap * overlap * (threads_ - 1) > output.n * output.h) {
          break;
        }
        ++end;
      }
      program_.calls.push_back(end == first + 1 ? *first : join({first, end}));
      first = end;
    }
  }

 private:
  bool is_worth_joining(const Call& before, const Call& after) const {
    const Buffer& between = program_.buffers[before.output];
    const auto is_simple = [&](const Call& call) {
      const Buffer& output = program_.buffers[call.output];
      return call.inputs.size() <= 1 && output.dims.h > 1 && output.size() > 0;
    };
    // Traffic between AMD's core complexes is slow, so there even a smaller tensor repays the
    // recomputed rows. With more threads it would fit their caches, but a barrier costs more.
    const Index share_of_l2 = threads_ > 1 && machine_.cpu.is_amd && between.is_float32() ? 8 : 2;
    return after.inputs == std::vector{before.output} && readers_[before.output] == 1 &&
           before.residual == no_buffer && is_simple(before) && is_simple(after) &&
           between.size() > 1.0 * std::min(threads_, 2) * machine_.l2_bytes() / share_of_l2;
  }

  Job dry_run(const Call& call) const {
    return call.layer->schedule(Link(call, program_).operands(machine_), machine_, threads_);
  }

  Call join(std::span<const Call> calls) const {
    Call joined{.inputs = calls.front().inputs,
                .output = calls.back().output,
                .residual = calls.back().residual,
                .quantizations = {.output = calls.back().quantizations.output,
                                  .residual = calls.back().quantizations.residual}};
    std::vector<Link> links;
    for (const Call& call : calls) {
      links.emplace_back(call, program_);
      if (call.inputs.empty()) continue;
      if (joined.name.empty()) joined.name = call.name;
      joined.op.append(joined.op.empty() ? "" : "+").append(call.op);
    }
    joined.layer = std::make_shared<Chain>(std::move(links));
    return joined;
  }

  Program& program_;
  const Machine& machine_;
  int threads_;
  std::vector<int> readers_;
};

}  // namespace

void chain(Program& program, const Machine& machine, int threads) {
  Chainer(program, machine, threads).run();
}

}  // namespace ferry::cpu
