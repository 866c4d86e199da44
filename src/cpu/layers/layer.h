#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cpu/kernels/elementwise.h"
#include "cpu/kernels/gemm_table.h"
#include "cpu/layers/weight_store.h"

namespace ferry::cpu {

/// The operand type of float GEMMs. Accumulators and tensors are float32 either way.
enum class Precision { f32, bf16 };

/// The processor that layers are packed and scheduled for.
struct Machine {
  CpuInfo cpu;
  const GemmKernel* f32;
  const GemmKernel* bf16;  ///< Null unless that precision was asked for, and the CPU has it.
  RegisterTile tile;       ///< The tile of `f32`. Every tensor is padded to its lanes.
  bool is_profiled;

  explicit Machine(const CpuInfo& info, Precision precision = Precision::f32, bool profile = false)
      : cpu(info),
        f32(find_gemm_kernel(cpu.isa, Packing::f32)),
        bf16(precision == Precision::bf16 ? find_gemm_kernel(cpu.isa, Packing::bf16) : nullptr),
        tile(f32->tile),
        is_profiled(profile) {}

  Index l2_bytes() const { return static_cast<Index>(cpu.l2_bytes); }

  /// The elements that a pixel needs for this many channels.
  Index padded(Index channels) const { return round_up(channels, tile.lanes); }
};

using BufferId = int;
constexpr BufferId no_buffer = -1;

/// A layer's work on tensors of known size, as tasks that may run in any order on any threads.
struct Job {
  std::string kernel;
  double flops = 0;  ///< Of the operator as ONNX defines it, whatever the kernel saves.
  Index tasks = 0;
  Index scratch_bytes = 0;  ///< For each thread.
  std::function<void(Index task, std::byte* scratch)> run;

  /// Further steps of the same layer, each after a barrier. They and this one then have a single
  /// scratch for all threads, which keeps its contents from one to the next.
  std::vector<Job> then;
  bool shares_scratch = false;

  /// If each task writes whole pixels, which ones.
  std::function<Range(Index task)> pixels_of;
  /// With Traits::follows_tasks, does its work for some pixels.
  std::function<void(Range pixels)> run_on_pixels;

  /// A layer that has this can be part of a chain (see plan/chain.cpp).
  struct Band {
    Axis rows;  ///< Which rows of the input a row of the output reads.
    /// Computes whole output rows, on these views instead of the scheduled operands. An int8
    /// tensor is passed as a View of its bytes: see moved_to().
    std::function<void(const View& input, const View& output, Range pixels, std::byte* scratch)>
        run;
  } band;

  /// Its rounding errors follow the largest value nearby, and not just those in the window.
  bool spreads_outliers = false;

  // For the profile.
  double share_executed = 1;  ///< Of `flops`.
  /// For a sparse kernel: returns and resets the count of skipped flops.
  std::function<double()> take_skipped_flops;
  double bytes = 0;  ///< Its weights. The plan adds its tensors.
  std::string_view arithmetic = "f32";
};

/// The same tensor, with its data where a band has it.
template <typename Tensor>
Tensor moved_to(Tensor tensor, const View& band) {
  if (tensor.data == nullptr) return tensor;
  tensor.data = reinterpret_cast<decltype(tensor.data)>(band.data);
  tensor.stride = band.stride;
  tensor.first = band.first;
  return tensor;
}

/// The caller's tensors, for the run in progress.
struct HostTensors {
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
};

/// x * factor + offset, with each absent or one for each channel.
struct ChannelTerms {
  const float* factors = nullptr;
  const float* offsets = nullptr;
};

/// A batch of sequences, one row to a token, of which only each one's first rows are ever read.
struct LiveRows {
  View lengths;  ///< One for each sequence, found as it runs. Null data if all rows are live.
  Index padded_length = 0;

  Index length_of(Index sequence, Index otherwise) const {
    return lengths.data != nullptr ? static_cast<Index>(*lengths.pixel(sequence)) : otherwise;
  }

  /// Calls `work(Range)` for each run of live ones among these rows.
  void for_each_run(Range rows, const auto& work) const {
    if (lengths.data == nullptr) return work(rows);
    Range run{rows.begin, rows.begin};
    for (Index sequence = rows.begin / padded_length; run.begin < rows.end; ++sequence) {
      const Index next = std::min((sequence + 1) * padded_length, rows.end);
      run.end = std::min(sequence * padded_length + length_of(sequence, 0), rows.end);
      if (run.end == next && next < rows.end) continue;
      if (run.size() > 0) work(run);
      run.begin = next;
    }
  }
};

/// A layer's tensors, and what has been fused into it. Each tensor has a float and an int8 view,
/// and only the one of its type has data.
struct Operands {
  std::vector<View> inputs;
  View output;
  View residual;

  std::vector<Int8View> int8_inputs;
  Int8View int8_output;
  Int8View int8_residual;
  std::optional<Quantization> addend;  ///< See Requantization.
  const float* factors = nullptr;      ///< Likewise.

  Activation activation;
  ChannelTerms terms;
  const HostTensors* host = nullptr;
  LiveRows live;  ///< A layer may leave the others unwritten.
  /// The region's input holds a no-data mark or a wild value, which must spoil only the results
  /// that read it.
  bool has_outliers = false;
  bool is_prepadded = false;  ///< Whether the input was laid out as Layer::prepadding() asked.
  bool follows_relu = false;  ///< Whether the input comes from a ReLU, and so is sparse.

  bool writes_int8() const { return int8_output.data != nullptr; }

  /// Calls `schedule(inputs, output)` with the float or the int8 views.
  template <typename Schedule>
  Job visit(const Schedule& schedule) const {
    return writes_int8() ? schedule(int8_inputs, int8_output) : schedule(inputs, output);
  }
};

/// One operator. It is made from a node, prepared once, and scheduled for each size of input.
class Layer {
 public:
  struct Traits {
    bool fuses_activation = false;
    bool fuses_residual = false;  ///< It can add a tensor to its result, before the activation.
    /// It can take in a factor and then an offset for each channel, before the residual.
    bool fuses_channel_terms = false;
    bool supports_in_place = false;  ///< It can write over an input that is shaped like its result.
    /// It has a kernel for the case that all its inputs and its output are int8.
    bool supports_int8 = false;
    /// It reads int8 and sums in int32, and so can write either floats or int8.
    bool requantizes = false;
    /// It only selects input values, so quantization commutes with it.
    bool selects = false;
    /// It concatenates channels, so its inputs can be written straight into its output.
    bool concatenates = false;
    /// It has one input, and each output pixel depends only on the same input pixel.
    bool is_pointwise = false;
    /// It is elementwise, with one function for all elements: see map_element().
    bool maps_elements = false;
    /// It is pointwise, and may run within the tasks that write its input, while that is in cache.
    bool follows_tasks = false;
    bool reads_host = false;   ///< It copies in one of a region's inputs.
    bool writes_host = false;  ///< It copies out one of a region's outputs.
  };

  Layer() = default;
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  virtual Traits traits() const { return {}; }

  // Each returns a value if that is all the layer does, so that the planner can fuse it.
  virtual std::optional<Activation> activation() const { return std::nullopt; }
  virtual std::optional<Arithmetic> binary_operation() const { return std::nullopt; }
  virtual std::optional<Quantization> quantizes() const { return std::nullopt; }
  virtual std::optional<Quantization> dequantizes() const { return std::nullopt; }
  virtual std::span<const float> channel_factors() const { return {}; }
  virtual std::span<const float> channel_offsets() const { return {}; }
  /// It copies its input's channels from this one on, for an input of this size.
  virtual std::optional<Index> channel_slice(const Dims& /*input*/) const { return std::nullopt; }

  /// It reads only the pixels of its input whose numbers are multiples of this.
  virtual Index pixel_period() const { return 1; }

  /// For self-attention whose last input is a mask, and whose others have a row for each token.
  struct KeyMask {
    Index sequences = 0;
    Index length = 0;
    std::vector<Index> reading;            ///< Equal for layers that read the mask in the same way.
    std::shared_ptr<const Layer> measure;  ///< From the mask to LiveRows::lengths.
  };
  virtual std::optional<KeyMask> key_mask() const { return std::nullopt; }

  /// With Traits::maps_elements, an element of the result from those of the first and last input.
  virtual float map_element(float first, float /*last*/) const { return first; }

  /// Its gain over ONNX Runtime, relative to the cost of converting a region's inputs and outputs.
  virtual double gain() const { return 0; }

  /// Packs the weights, after which the graph's copy may go.
  virtual void prepare(const Machine& /*machine*/, WeightStore& /*store*/) {}

  /// Throws if the inputs do not suit the layer.
  virtual Dims output_dims(std::span<const Dims> inputs) const { return inputs[0]; }

  /// A layer whose input has few channels may ask for it with no channel padding, and with this
  /// window's spatial padding written out as zeros.
  virtual std::optional<Window> prepadding(const Dims& /*input*/) const { return std::nullopt; }

  virtual Job schedule(const Operands& operands, const Machine& machine, int threads) const = 0;
};

}  // namespace ferry::cpu
