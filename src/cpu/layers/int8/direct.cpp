#include "cpu/kernels/int8/im2col.h"
#include "cpu/layers/indirection.h"
#include "cpu/layers/int8/algorithms.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

/// Enough rows to hide the latency of the weights, and few enough that the sums stay in L1.
constexpr Index tiles_in_block = 10;

class Direct {
 public:
  Direct(const IntegerConvolution& convolution, const Machine& machine, int threads)
      : convolution_(convolution),
        weights_(*convolution.weights),
        kernel_(*weights_.kernel),
        cpu_(machine.cpu),
        in_place_(can_read_in_place()),
        row_stride_(spread_stride(deepest() + overrun_bytes / sizeof(std::int32_t))),
        grid_(choose_grid(machine, threads)) {}

  const Grid& grid() const { return grid_; }

  // Scratch layout: the windows, the sums, the indirection buffer.
  Index scratch_bytes() const {
    return (window_elements() + sum_elements()) * sizeof(std::int32_t) +
           most_rows() * taps() * sizeof(void*);
  }

  void run(Index task, std::byte* scratch) const {
    convolution_.live.for_each_run(grid_.rows_of(task), [&](Range rows) {
      run(convolution_.input, convolution_.output, rows, grid_.panels_of(task), scratch);
    });
  }

  void run_band(const View& input, const View& output, Range pixels, std::byte* scratch) const {
    const Split blocks(pixels.size(), divide_up(pixels.size(), most_rows()), kernel_.tile.mr);
    for (Index i = 0; i < blocks.size(); ++i) {
      run(moved_to(convolution_.input, input), moved_to(convolution_.output, output),
          {pixels.begin + blocks[i].begin, pixels.begin + blocks[i].end},
          {0, std::ssize(weights_.panels)}, scratch);
    }
  }

 private:
  Index most_rows() const { return round_up(grid_.rows.largest(), kernel_.tile.mr); }
  Index block_rows() const { return tiles_in_block * kernel_.tile.mr; }
  Index window_elements() const { return in_place_ ? 0 : most_rows() * row_stride_; }
  Index sum_elements() const { return block_rows() * kernel_.tile.nr(); }

  Index depth_of(const IntegerPanel& panel) const {
    return elements_for(convolution_.window.taps() * panel.inputs.size(), kernel_.packing);
  }
  Index deepest() const {
    return depth_of(std::ranges::max(
        weights_.panels, {}, [](const IntegerPanel& panel) { return panel.inputs.size(); }));
  }

  /// It needs im2col only for an input that needs widening or an offset, or whose taps are short.
  bool can_read_in_place() const {
    constexpr Index fewest_inputs = 32;
    const Index inputs = weights_.panels[0].inputs.size();
    const bool takes_taps =
        inputs >= fewest_inputs && inputs % kernel_.kr() == 0 &&
        weights_.panels.back().inputs.size() == inputs && kernel_.packing != Packing::i8_matrix &&
        std::ranges::all_of(weights_.remainders, &std::vector<Remainder>::empty);
    return (convolution_.window == Window{} || takes_taps) && kernel_.packing != Packing::s16 &&
           (dot_product_offset == 0 || kernel_.packing != Packing::i8) &&
           convolution_.input.stride % sizeof(std::int32_t) == 0 &&
           weights_.panels.back().inputs.begin == 0;
  }
  Index taps() const { return in_place_ ? convolution_.window.taps() : 1; }

  Grid choose_grid(const Machine& machine, int threads) const {
    const Dims& output = convolution_.output.dims();
    const Index row_bytes = deepest() * sizeof(std::int32_t);
    // Weights that crowd L2 are streamed once for as many rows as fit there beside them.
    const bool is_heavy = row_bytes * output.c > machine.l2_bytes() / 4;
    const Index rows = std::max(block_rows(), is_heavy ? machine.l2_bytes() / 2 / row_bytes : 0);
    const Index panels = std::ssize(weights_.panels);
    const Index least = divide_up(output.pixels(), rows);
    const Index parts = balanced_parts(least, panels, output.pixels() / kernel_.tile.mr, threads);
    const Split blocks(output.pixels(), parts, parts > least ? 1 : kernel_.tile.mr);
    // Each task does its own im2col, so a block is split only when there are too few blocks.
    const Index wanted = threads == 1 ? 1 : (!is_heavy ? 2 : in_place_ ? 4 : 1) * threads;
    const Index groups = divide_up(wanted, std::max<Index>(blocks.size(), 1));
    return {blocks, Split(panels, balanced_parts(groups, blocks.size(), panels, threads))};
  }

  /// What the epilogue reads or writes first, which the GEMM prefetches.
  static void aim(Int8Gemm& gemm, const Requantization& output, Index pixel, Index channel) {
    const auto aim_at = [&]<typename T>(const ViewOf<T>& view) {
      if (view.data == nullptr) return;
      gemm.destination = reinterpret_cast<const std::int32_t*>(view.pixel(pixel) + channel);
      gemm.destination_stride = view.stride * sizeof(T) / sizeof(std::int32_t);
    };
    aim_at(output.residual.data ? output.residual : output.bytes);
    aim_at(output.float_residual.data ? output.float_residual : output.floats);
  }

  void run(const Int8View& input, const Requantization& output, Range rows, Range panels,
           std::byte* scratch) const {
    auto* windows = reinterpret_cast<std::int32_t*>(scratch);
    std::int32_t* sums = windows + window_elements();
    auto* table = reinterpret_cast<const std::int32_t**>(sums + sum_elements());
    const Split blocks(rows.size(), divide_up(rows.size(), block_rows()), kernel_.tile.mr);
    for (Index part = 0; in_place_ && part < blocks.size(); ++part) {
      const Range block = blocks[part];
      fill_indirection<std::uint8_t>(
          convolution_.window, input, convolution_.padding, output.dims(),
          {rows.begin + block.begin, rows.begin + block.end},
          reinterpret_cast<const std::uint8_t**>(table + block.begin * taps()));
    }
    for (Index row = 0; !in_place_ && row < rows.size(); ++row)
      table[row] = windows + row * row_stride_;

    Im2col gather{input, output.dims(),        convolution_.window,
                  {},    convolution_.padding, kernel_.packing};
    for (Index index = panels.begin; index < panels.end; ++index) {
      const IntegerPanel& panel = weights_.panels[index];
      if (!in_place_ && gather.channels != panel.inputs) {
        gather.channels = panel.inputs;
        im2col(cpu_.isa, gather, rows, windows, row_stride_);
      }
      for (Index part = 0; part < blocks.size(); ++part) {
        const Range block = blocks.size() == 1 ? Range{0, rows.size()} : blocks[part];
        const Range pixels{rows.begin + block.begin, rows.begin + block.end};
        Int8Gemm gemm{.rows = block.size(),
                      .vectors = panel.vectors,
                      .taps = taps(),
                      .depth = depth_of(panel) / taps(),
                      .a = table + block.begin * taps(),
                      .b = panel.weights,
                      .part = part,
                      .parts = blocks.size(),
                      .c = sums,
                      .c_stride = kernel_.tile.nr(),
                      .bias = weights_.offsets + panel.outputs.begin,
                      .kc = blocks.size() > 1
                                ? depth_of(panel)
                                : choose_kc(cpu_, kernel_.tile, block.size(), panel.vectors)};
        aim(gemm, output, pixels.begin, panel.outputs.begin);
        kernel_.gemm(gemm);
        if (!weights_.remainders[index].empty())
          add_remainders(cpu_.isa, weights_.remainders[index], gemm);
        requantize(cpu_.isa, Sums<std::int32_t>{sums, gemm.c_stride, pixels, panel.outputs},
                   output);
      }
    }
  }

  IntegerConvolution convolution_;
  const PackedIntegers& weights_;
  const Int8GemmKernel& kernel_;
  CpuInfo cpu_;
  bool in_place_;
  Index row_stride_;
  Grid grid_;
};

}  // namespace

Job schedule_direct(const IntegerConvolution& convolution, const Machine& machine, int threads) {
  const auto direct = std::make_shared<const Direct>(convolution, machine, threads);
  Job job{.kernel = "int8 direct",
          .tasks = direct->grid().size(),
          .scratch_bytes = direct->scratch_bytes(),
          .run = [=](Index task, std::byte* scratch) { direct->run(task, scratch); }};
  if (direct->grid().panels.size() == 1) job.pixels_of = PixelsOfTasks{direct->grid().rows};
  job.band = {convolution.window.y,
              [=](const View& input, const View& output, Range pixels, std::byte* scratch) {
                direct->run_band(input, output, pixels, scratch);
              }};
  return job;
}

}  // namespace ferry::cpu
