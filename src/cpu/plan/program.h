// The planner's IR: a region at one input size, as layer calls on buffers.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "cpu/layers/layer.h"
#include "cpu/layers/strided_view.h"

namespace ferry::cpu {

/// One use of a layer, with whatever has been fused into it.
struct Call {
  std::string name;
  std::string op;  ///< Such as "Conv+Add+Relu".
  std::shared_ptr<const Layer> layer;
  std::vector<BufferId> inputs;
  BufferId output = no_buffer;
  BufferId residual = no_buffer;
  Activation activation;
  ChannelTerms terms;
  BufferId lengths = no_buffer;  ///< With `padded_length`, see LiveRows.
  Index padded_length = 0;
  bool has_outliers = false;  ///< See Operands.

  /// Of its int8 operands, where Q and DQ have been fused into it.
  struct Quantizations {
    std::vector<Quantization> inputs;
    Quantization output;
    Quantization residual;
    std::optional<Quantization> addend;  ///< See Requantization.
    const float* factors = nullptr;      ///< Likewise.
  } quantizations;

  std::vector<BufferId> reads() const {
    std::vector<BufferId> values = inputs;
    if (residual != no_buffer) values.push_back(residual);
    if (lengths != no_buffer) values.push_back(lengths);
    return values;
  }
};

struct Buffer {
  Dims dims;
  ElementType type = ElementType::float32;  ///< int8 is held as uint8, with 128 added.
  bool is_prepadded = false;                ///< See Layer::prepadding().
  bool follows_relu = false;                ///< See Operands.

  bool is_float32() const { return type == ElementType::float32; }
  Index element_size() const { return bits_per_element(type) / 8; }
  double size() const { return 1.0 * dims.pixels() * dims.c * element_size(); }
};

struct Program {
  struct Result {
    Integers shape;
    Integers integers;  ///< The contents, for an int64 output.
  };

  std::vector<Result> results;
  std::vector<Call> calls;
  std::vector<Buffer> buffers;
};

struct Network;

/// Follows the network's operations, for inputs with this PlanKey::signature.
Program trace(const Network& network, const Integers& signature);

/// Drops each call whose result neither another call nor `kept` needs.
void remove_unused(std::vector<Call>& calls, std::size_t buffer_count,
                   std::span<const BufferId> kept);

/// Merges activations and residual additions into the layers before them, and makes each Concat
/// extend an earlier one where it can. It also finds the values that follow a ReLU.
void fuse(Program& program);

/// Removes float tensors between DequantizeLinear and QuantizeLinear wherever a layer has an int8
/// kernel. Part of fuse().
void fuse_int8(Program& program);

/// Has the layers of a transformer leave out the padding at the end of each sequence, if no output
/// shows it.
void skip_padding(Program& program);

/// Joins layers that gain by running together, a band of rows at a time.
void chain(Program& program, const Machine& machine, int threads);

/// In elements, for a buffer that lies inside no other.
Index pixel_stride(const Buffer& buffer, const Machine& machine);

/// Where every value lies within one block of memory.
struct MemoryLayout {
  struct Place {
    Index offset = 0;  ///< In bytes, like the size.
    Index stride = 0;  ///< In elements.
  };
  std::vector<Place> places;
  Index size = 0;
};

/// `data_of` gives a buffer's address and its pixel stride.
Operands operands_of(const Call& call, const std::vector<Buffer>& buffers,
                     const std::function<std::pair<std::byte*, Index>(BufferId)>& data_of);

/// Buffers with disjoint lifetimes may share memory, and a Concat's inputs lie inside its output.
MemoryLayout lay_out_memory(const Program& program, const Machine& machine);

}  // namespace ferry::cpu
