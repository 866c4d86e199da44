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

/// What the products of float layers multiply. Their sums, and all tensors, are floats either way.
enum class Precision { f32, bf16 };

/// The processor that layers are packed and scheduled for.
struct Machine {
  CpuInfo cpu;
  const GemmKernel* f32;
  const GemmKernel* bf16;  ///< Null unless that precision was asked for, and the CPU has it.
  RegisterTile tile;       ///< That of `f32`. Its lanes are those of every tensor.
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

  /// A layer of floats that has this can be part of a chain (see plan/chain.cpp).
  struct Band {
    Axis rows;  ///< Which rows of the input a row of the output reads.
    /// Computes whole rows, on these tensors in place of the operands.
    std::function<void(const View& input, const View& output, Range pixels, std::byte* scratch)>
        run;
  } band;

  // For the profile.
  double share_executed = 1;  ///< Of `flops`.
  /// If it skips zeros: the flops that this has saved since it was last asked.
  std::function<double()> take_skipped_flops;
  double bytes = 0;  ///< Its weights. The plan adds its tensors.
  std::string_view arithmetic = "f32";
};

/// Where a layer's tensors lie, and what has been fused into it.
/// Each tensor has both views, and data in the one that suits its elements.
struct Operands {
  std::vector<View> inputs;
  View output;
  View residual;

  std::vector<Int8View> int8_inputs;
  Int8View int8_output;
  Int8View byte_residual;
  std::optional<Quantization> addend;  ///< See Requantization.

  Activation activation;
  bool is_prepadded = false;  ///< Whether the input was laid out as Layer::prepadding() asked.
  bool follows_relu = false;  ///< Whether it comes from a ReLU, and so has many zeros.

  bool writes_int8() const { return int8_output.data != nullptr; }

  /// `schedule(inputs, output)`, for a layer that treats floats and bytes alike.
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
    bool fuses_residual = false;     ///< It can add a tensor to its result, before the activation.
    bool supports_in_place = false;  ///< It can write over an input that is shaped like its result.
    /// It has a kernel for the case that all its inputs and its output are int8.
    bool supports_int8 = false;
    /// It reads int8 and sums in int32, and so can write either floats or int8.
    bool requantizes = false;
    /// Its result is some of its inputs' values, so it is the same to quantize those instead.
    bool selects = false;
    /// Its result is its inputs side by side, which may be written straight into it.
    bool concatenates = false;
    /// Each pixel of its result comes from that pixel of its one input, wherever it lies.
    bool is_pointwise = false;
    /// One function of the inputs' elements gives the whole result: see map_element().
    bool maps_elements = false;
    bool reads_host = false;   ///< It copies in one of a region's inputs.
    bool writes_host = false;  ///< It copies out one of a region's outputs.
  };

  Layer() = default;
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  virtual Traits traits() const { return {}; }

  // Each of these has a value if the layer does just that, so that another can do it instead.
  virtual std::optional<Activation> activation() const { return std::nullopt; }
  virtual std::optional<Arithmetic> binary_operation() const { return std::nullopt; }
  virtual std::optional<Quantization> quantizes() const { return std::nullopt; }
  virtual std::optional<Quantization> dequantizes() const { return std::nullopt; }

  /// With Traits::maps_elements, an element of the result from those of the first and last input.
  virtual float map_element(float first, float /*last*/) const { return first; }

  /// What it gains over ONNX Runtime, as a share of the cost of converting a region's edges.
  virtual double gain() const { return 0; }

  /// Copies the weights out of the graph.
  virtual void prepare(const Machine& /*machine*/, WeightStore& /*store*/) {}

  /// Throws if the inputs do not suit the layer.
  virtual Dims output_dims(std::span<const Dims> inputs) const { return inputs[0]; }

  /// A layer that reads an image of few channels may ask for it with no gaps between the pixels,
  /// and with the window's padding written out around it.
  virtual std::optional<Window> prepadding(const Dims& /*input*/) const { return std::nullopt; }

  virtual Job schedule(const Operands& operands, const Machine& machine, int threads) const = 0;
};

}  // namespace ferry::cpu
