// Packing a convolution's weights for the GEMM.
#pragma once

#include <vector>

#include "cpu/layers/layer.h"

namespace ferry::cpu {

/// Weights as the model has them: [outputs][inputs / groups][taps].
struct SourceFilters {
  const float* weights = nullptr;
  Index outputs = 0;
  Index inputs = 0;
  Index groups = 1;
  Index taps = 1;

  Index filter_size() const { return inputs / groups * taps; }
  bool is_depthwise() const { return groups > 1 && groups == inputs && groups == outputs; }
};

/// The packed weights for up to nr output channels. A panel that spans several groups reads all
/// their inputs, and is block-diagonal.
template <typename T>
struct PanelOf {
  Range outputs;
  Range inputs;
  Index vectors = 0;
  const T* weights = nullptr;  ///< [taps][inputs][vectors * lanes]
};

using Panel = PanelOf<float>;

/// Cuts the outputs into panels of near-equal width that, where possible, do not straddle groups.
/// They have no weights yet.
std::vector<Panel> lay_out_panels(const SourceFilters& filters, const RegisterTile& tile);

/// The panels are contiguous in memory.
std::vector<Panel> pack_panels(const SourceFilters& filters, const Machine& machine,
                               WeightStore& store);

/// The same for a Gemm, with a factor for each output. If `transposed`, it has [inputs][outputs].
std::vector<Panel> pack_matrix(const SourceFilters& filters, bool transposed,
                               std::span<const float> scales, const Machine& machine,
                               WeightStore& store);

/// Converts to bf16, two input channels per element. Only for ungrouped filters.
std::vector<Panel> panels_to_bf16(std::vector<Panel> panels, Index taps, const Machine& machine,
                                  WeightStore& store);

/// [channels / lanes][taps][lanes]
const float* pack_depthwise(const SourceFilters& filters, const Machine& machine,
                            WeightStore& store);

/// A convolution with its weights packed and its tensors placed.
struct PackedConvolution {
  std::span<const Panel> panels;
  View input;
  View output;
  Window window;
  Epilogue epilogue;
  const float* zeros = nullptr;        ///< One input pixel of zeros.
  const GemmKernel* kernel = nullptr;  ///< For direct convolution.
  bool follows_relu = false;           ///< See Operands.
  LiveRows live;                       ///< Likewise.

  bool is_bf16() const { return kernel->packing == Packing::bf16; }
};

}  // namespace ferry::cpu
