// The nodes that multiply by constant weights, seen as matrices.
#pragma once

#include <cstddef>
#include <string>

#include "ir/graph.h"

namespace ferry::passes {

/// Its weight is a matrix: each of `channels` outputs is a sum of `depth` products.
struct Layer {
  enum class Kind {
    convolution,
    product,  ///< Gemm or MatMul.
    table,    ///< A Gather of embeddings. Its channels are the rows.
    transposed_convolution,
    recurrent,  ///< One of the two weights of an LSTM, a GRU or an RNN. Its channels are the rows.
  };

  const ir::Node* node = nullptr;
  Kind kind = Kind::product;
  const ir::Value* input = nullptr;
  const ir::Value* weight = nullptr;
  const Tensor* bias = nullptr;  ///< If it is constant, with one number for each channel.
  int axis = 0;                  ///< The weight's axis of channels.
  std::size_t channels = 0;
  std::size_t depth = 0;
  std::size_t groups = 1;
  std::size_t taps = 1;         ///< A term is a tap of an input channel, with the taps last.
  bool shares_weight = false;   ///< With another layer.
  bool is_weight_only = false;  ///< Quantized, it still computes in float.
  bool is_dynamic = false;  ///< Quantized, it finds a grid for each row of its input as it runs.

  std::size_t weight_index(std::size_t channel, std::size_t term) const {
    if (axis == 0) return channel * depth + term;
    if (taps == 1) return term * channels + channel;
    return (term / taps * channels + channel) * taps + term % taps;
  }
  std::size_t group_inputs() const { return depth / taps; }
  bool is_depthwise() const { return groups > 1 && groups == channels && group_inputs() == 1; }
  bool is_nested() const { return node->graph().owner() != nullptr; }
};

/// Its own name, or else its output's.
const std::string& name_of(const ir::Node& node);

/// Its count of elements. Axes of unknown size count as 1.
double known_size(const ir::Value& value);

/// Why a node with weights is not a Layer of float32 weights; empty if it is one.
std::string why_not_a_layer(const ir::Node& node);

/// Of such a node, or of a Gather from a constant matrix. A recurrent node has a second weight.
Layer layer_of(const ir::Node& node, std::size_t weight_input = 1);

bool is_recurrent(const ir::Node& node);

bool has_finite_weights(const Layer& layer);

/// The first node that shows a model to be quantized, or null.
const ir::Node* find_quantized_node(const ir::Module& module);

}  // namespace ferry::passes
