#include "cpu/layers/direct.h"

#include "cpu/layers/indirection.h"
#include "cpu/layers/sparse.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

void fill_indirection(const PackedConvolution& convolution, const View& input, Range pixels,
                      const float** table) {
  cpu::fill_indirection(convolution.window, input, convolution.zeros, convolution.output.dims,
                        pixels, table);
}

/// The input pixels, in whole rows, that these output pixels read.
Range rows_read(const PackedConvolution& convolution, const Dims& input, Range pixels) {
  const Axis& axis = convolution.window.y;
  const Dims& output = convolution.output.dims;
  const auto row_start = [&](Index pixel, Index offset) {
    const Index row = pixel / output.w;
    const Index y = std::clamp<Index>(axis.source(row % output.h, 0) + offset, 0, input.h);
    return (row / output.h * input.h + y) * input.w;
  };
  return {row_start(pixels.begin, 0), row_start(pixels.end - 1, axis.extent())};
}

Grid choose_grid(const PackedConvolution& convolution, const Machine& machine, int threads) {
  // A block's inputs stay in L2 across all panels. It needs enough rows to hide the latency of the
  // weights; more would only evict inputs and outputs.
  const Index pixels = convolution.output.dims.pixels();
  const Index pixel_bytes = convolution.input.stride * sizeof(float) * convolution.window.x.stride *
                            convolution.window.y.stride;
  const Index rows =
      std::clamp<Index>(machine.l2_bytes() / 2 / std::max<Index>(pixel_bytes, 1),
                        8 * convolution.kernel->tile.mr, most_rows_in_block(machine));
  // Where the weights outweigh the inputs, threads split the panels and share one block of rows,
  // so that no weight is streamed twice.
  const Index weight_bytes = convolution.window.taps() * convolution.panels[0].inputs.size() *
                             convolution.output.dims.c * sizeof(float);
  const bool one_block =
      weight_bytes > 2 * pixels * pixel_bytes && pixels * pixel_bytes <= machine.l2_bytes() * 3 / 4;
  const Index panels = std::ssize(convolution.panels);
  const Index mr = convolution.kernel->tile.mr;
  const Index least = one_block ? 1 : divide_up(pixels, rows);
  const Index parts = balanced_parts(least, panels, pixels / mr, threads);
  const Split blocks(pixels, parts, parts > least ? 1 : mr);
  // With bf16 or sparsity each task converts or scans its own rows, so split blocks less.
  const bool is_sparse = may_skip_zeros(convolution, machine);
  const Index wanted = threads == 1 ? 1 : (convolution.is_bf16() || is_sparse ? 2 : 8) * threads;
  // The sparse GEMM is faster on several panels at once, as long as no thread is left idle.
  Index unit = is_sparse ? panels_at_once(machine) : 1;
  const auto pieces = [&] { return blocks.size() * divide_up(panels, unit); };
  while (unit > 1 && pieces() % threads != 0 && pieces() < 4 * threads) unit /= 2;
  const Index groups = divide_up(wanted, std::max<Index>(blocks.size(), 1));
  return {blocks,
          Split(panels, balanced_parts(groups, blocks.size(), panels / unit, threads), unit)};
}

/// Each tap is one piece that lies inside the image, and the weights are too few to prefetch.
bool suits_strided_gemm(const PackedConvolution& convolution, Index merged_taps,
                        bool is_prepadded) {
  constexpr Index longest_reduction = 128;
  const Window& window = convolution.window;
  const Dims& output = convolution.output.dims;
  const bool is_inside =
      is_prepadded || window == Window{{.stride = window.y.stride}, {.stride = window.x.stride}};
  const Index reduction = window.taps() * merged_taps * convolution.panels[0].inputs.size();
  return convolution.kernel->strided_gemm != nullptr && is_inside &&
         reduction <= longest_reduction && window.taps() <= StridedGemm::most_taps &&
         output.pixels() > output.c;
}

struct Direct {
  PackedConvolution convolution;
  CpuInfo cpu;
  Index merged_taps;
  Index most_rows;
  std::optional<ZeroSkipper> skipper;
  bool is_strided = false;

  Index narrow_stride() const { return spread_stride(divide_up(convolution.input.dims.c, 2)); }

  // Scratch layout: the skipper's part, the inputs in bf16, the indirection buffer.
  Index skipper_bytes() const { return skipper ? skipper->scratch_bytes(most_rows) : 0; }
  Index most_pieces() const { return most_rows * convolution.window.taps(); }
  Index narrowed_floats() const {
    return convolution.is_bf16() ? most_pieces() * narrow_stride() : 0;
  }
  Index scratch_bytes() const {
    return skipper_bytes() + narrowed_floats() * sizeof(float) + most_pieces() * sizeof(float*);
  }

  /// Converts to bf16: whole input rows if windows overlap, and otherwise each tap's pixel.
  void point_at_narrowed(const View& input, Range pixels, float* narrowed,
                         const float** table) const {
    const Index pieces = pixels.size() * convolution.window.taps();
    if (const Range sources = rows_read(convolution, input.dims, pixels); sources.size() < pieces) {
      const View copy{narrowed, input.dims, narrow_stride(), sources.begin};
      for (Index i = sources.begin; i < sources.end; ++i)
        convolution.kernel->pack_a(input.pixel(i), input.dims.c, copy.pixel(i));
      return fill_indirection(convolution, copy, pixels, table);
    }
    fill_indirection(convolution, input, pixels, table);
    for (Index i = 0; i < pieces; ++i, narrowed += narrow_stride())
      convolution.kernel->pack_a(std::exchange(table[i], narrowed), input.dims.c, narrowed);
  }

  /// Everything but A.
  Gemm gemm_for(const Panel& panel, const View& output, Range pixels) const {
    const auto& [bias, residual, activation] = convolution.epilogue;
    const Index first = panel.outputs.begin;
    return {.rows = pixels.size(),
            .vectors = panel.vectors,
            .taps = convolution.window.taps(),
            .depth = convolution.is_bf16() ? divide_up(convolution.input.dims.c, 2)
                                           : panel.inputs.size() * merged_taps,
            .b = panel.weights,
            .c = output.pixel(pixels.begin) + first,
            .c_stride = output.stride,
            .bias = bias + first,
            .residual = residual.data ? residual.pixel(pixels.begin) + first : nullptr,
            .residual_stride = residual.stride,
            .activation = activation,
            .kc = choose_kc(cpu, convolution.kernel->tile, output.dims.pixels(), panel.vectors)};
  }

  void multiply_strided(const View& input, const View& output, Range pixels, Range panels) const {
    const Window& window = convolution.window;
    const bool is_one_run = window == Window{} && input.dims.pixels() == output.dims.pixels();
    while (pixels.size() > 0) {
      const Index first = pixels.begin;
      const float* a = nullptr;
      if (is_one_run) {
        a = input.pixel(std::exchange(pixels.begin, pixels.end));
      } else {
        const Run run = take_run(pixels, output.dims);
        a = input.at(run.n, window.y.source(run.y, 0), window.x.source(run.x, 0));
      }
      for (const Panel& panel : convolution.panels.subspan(panels.begin, panels.size())) {
        convolution.kernel->strided_gemm({gemm_for(panel, output, {first, pixels.begin}),
                                          a + panel.inputs.begin, window.x.stride * input.stride,
                                          window.y.dilation * input.dims.w * input.stride});
      }
    }
  }

  void gemm_rows(const View& input, const View& output, Range pixels, Range panels,
                 std::byte* scratch) const {
    if (is_strided) return multiply_strided(input, output, pixels, panels);
    auto* narrowed = reinterpret_cast<float*>(scratch + skipper_bytes());
    auto* table = reinterpret_cast<const float**>(narrowed + narrowed_floats());
    if (convolution.is_bf16()) {
      point_at_narrowed(input, pixels, narrowed, table);
    } else {
      fill_indirection(convolution, input, pixels, table);
    }
    const double density = skipper ? skipper->mark(table, pixels.size(), scratch) : 1;
    for (auto left = convolution.panels.subspan(panels.begin, panels.size()); !left.empty();) {
      Gemm gemm = gemm_for(left.front(), output, pixels);
      gemm.a = table;
      gemm.a_offset = left.front().inputs.begin;
      const Index done = skipper ? skipper->run(gemm, left, density, scratch) : 0;
      left = left.subspan(std::max<Index>(done, 1));
      if (done == 0) convolution.kernel->gemm(gemm);
    }
  }
};

}  // namespace

Job schedule_direct(const PackedConvolution& original, bool is_prepadded, const Machine& machine,
                    int threads) {
  // In a prepadded input each row of the window is contiguous, and so is one long tap.
  PackedConvolution convolution = original;
  if (is_prepadded) {
    convolution.window.x = {.stride = original.window.x.stride};
    convolution.window.y.pad_begin = 0;
    convolution.follows_relu = false;
  }
  const Grid grid = choose_grid(convolution, machine, threads);
  Direct direct{convolution, machine.cpu, is_prepadded ? original.window.x.kernel : 1,
                round_up(grid.rows.largest(), convolution.kernel->tile.mr)};
  if (may_skip_zeros(convolution, machine)) direct.skipper.emplace(convolution, machine);
  direct.is_strided =
      !direct.skipper && suits_strided_gemm(convolution, direct.merged_taps, is_prepadded);

  const auto run = [=](Index task, std::byte* scratch) {
    direct.convolution.live.for_each_run(grid.rows_of(task), [&](Range rows) {
      direct.gemm_rows(direct.convolution.input, direct.convolution.output, rows,
                       grid.panels_of(task), scratch);
    });
  };
  const auto run_band = [=, unit = convolution.kernel->tile.mr](const View& input,
                                                                const View& output, Range pixels,
                                                                std::byte* scratch) {
    const Split blocks(pixels.size(), divide_up(pixels.size(), direct.most_rows), unit);
    for (Index i = 0; i < blocks.size(); ++i) {
      direct.gemm_rows(input, output,
                       {pixels.begin + blocks[i].begin, pixels.begin + blocks[i].end},
                       {0, std::ssize(direct.convolution.panels)}, scratch);
    }
  };
  return {.kernel = std::string(convolution.is_bf16() ? "bf16 " : "") +
                    (direct.skipper ? "sparse" : "direct"),
          .tasks = grid.size(),
          .scratch_bytes = direct.scratch_bytes(),
          .run = run,
          .band = {convolution.window.y, run_band},
          .take_skipped_flops = direct.skipper ? direct.skipper->counter() : nullptr,
          .arithmetic = convolution.is_bf16() ? "bf16" : "f32"};
}

}  // namespace ferry::cpu
