#include "cpu/kernels/int8/im2col.h"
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
        row_stride_(spread_stride(deepest() + overrun_bytes / sizeof(std::int32_t))),
        grid_(choose_grid(machine, threads)) {}

  const Grid& grid() const { return grid_; }

  // Scratch layout: the windows, the sums, the indirection buffer.
  Index scratch_bytes() const {
    return (window_elements() + sum_elements()) * sizeof(std::int32_t) +
           grid_.rows.largest() * sizeof(void*);
  }

  void run(Index task, std::byte* scratch) const {
    run(convolution_.input, convolution_.output, grid_.rows_of(task), grid_.panels_of(task),
        scratch);
  }

  void run_band(const View& input, const View& output, Range pixels, std::byte* scratch) const {
    const Split blocks(pixels.size(), divide_up(pixels.size(), grid_.rows.largest()),
                       kernel_.tile.mr);
    for (Index i = 0; i < blocks.size(); ++i) {
      run(moved_to(convolution_.input, input), moved_to(convolution_.output, output),
          {pixels.begin + blocks[i].begin, pixels.begin + blocks[i].end},
          {0, std::ssize(weights_.panels)}, scratch);
    }
  }

 private:
  Index block_rows() const { return tiles_in_block * kernel_.tile.mr; }
  Index window_elements() const {
    return reads_in_place() ? 0 : grid_.rows.largest() * row_stride_;
  }
  Index sum_elements() const { return block_rows() * kernel_.tile.nr(); }

  Index depth_of(const IntegerPanel& panel) const {
    return elements_for(convolution_.window.taps() * panel.inputs.size(), kernel_.packing);
  }
  Index deepest() const {
    return depth_of(std::ranges::max(
        weights_.panels, {}, [](const IntegerPanel& panel) { return panel.inputs.size(); }));
  }

  /// A 1x1 convolution skips im2col, unless its input needs widening or an offset.
  bool reads_in_place() const {
    return convolution_.window == Window{} && kernel_.packing != Packing::s16 &&
           (dot_product_offset == 0 || kernel_.packing != Packing::i8) &&
           convolution_.input.stride % sizeof(std::int32_t) == 0 &&
           weights_.panels.back().inputs.begin == 0;
  }

  Grid choose_grid(const Machine& machine, int threads) const {
    const Dims& output = convolution_.output.dims();
    const Index row_bytes = deepest() * sizeof(std::int32_t);
    // Weights that crowd L2 are streamed once for as many rows as fit there beside them.
    const bool is_heavy = row_bytes * output.c > machine.l2_bytes() / 4;
    const Index rows = std::max(block_rows(), is_heavy ? machine.l2_bytes() / 2 / row_bytes : 0);
    const Split blocks(output.pixels(), divide_up(output.pixels(), rows), kernel_.tile.mr);
    // Each task does its own im2col, so a block is split only when there are too few blocks.
    const Index wanted = threads == 1 ? 1 : (is_heavy && !reads_in_place() ? 1 : 2) * threads;
    Index groups = divide_up(wanted, std::max<Index>(blocks.size(), 1));
    while (is_heavy && blocks.size() * groups % threads != 0 &&
           blocks.size() * groups < 8 * threads)
      ++groups;
    return {blocks, Split(weights_.panels.size(), groups)};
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
    const bool in_place = reads_in_place();
    auto* windows = reinterpret_cast<std::int32_t*>(scratch);
    std::int32_t* sums = windows + window_elements();
    auto* table = reinterpret_cast<const std::int32_t**>(sums + sum_elements());
    for (Index row = 0; row < rows.size(); ++row) {
      table[row] = in_place ? reinterpret_cast<const std::int32_t*>(input.pixel(rows.begin + row))
                            : windows + row * row_stride_;
    }

    const Split blocks(rows.size(), divide_up(rows.size(), block_rows()), kernel_.tile.mr);
    Im2col gather{input, output.dims(),        convolution_.window,
                  {},    convolution_.padding, kernel_.packing};
    for (Index index = panels.begin; index < panels.end; ++index) {
      const IntegerPanel& panel = weights_.panels[index];
      if (!in_place && gather.channels != panel.inputs) {
        gather.channels = panel.inputs;
        im2col(cpu_.isa, gather, rows, windows, row_stride_);
      }
      for (Index part = 0; part < blocks.size(); ++part) {
        const Range block = blocks.size() == 1 ? Range{0, rows.size()} : blocks[part];
        const Range pixels{rows.begin + block.begin, rows.begin + block.end};
        Int8Gemm gemm{.rows = block.size(),
                      .vectors = panel.vectors,
                      .depth = depth_of(panel),
                      .a = table + block.begin,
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
