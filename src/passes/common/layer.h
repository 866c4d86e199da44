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
  bool shares_weight = false;  ///< With another layer.

  std::size_t weight_index(std::size_t channel, std::size_t term) const {
    return axis == 0 ? channel * depth + term : term * channels + channel;
  }
  bool is_nested() const { return node->graph().owner() != nullptr; }
};

/// Its own name, or else its output's.
const std::string& name_of(const ir::Node& node);

/// Its count of elements. Axes of unknown size count as 1.
double known_size(const ir::Value& value);

/// Why a Conv, Gemm or MatMul is not a Layer of float32 weights; empty if it is one.
std::string why_not_a_layer(const ir::Node& node);

/// Of such a node, or of a Gather from a constant matrix.
Layer layer_of(const ir::Node& node);

bool has_finite_weights(const Layer& layer);

/// The first node that shows a model to be quantized, or null.
const ir::Node* find_quantized_node(const ir::Module& module);

}  // namespace ferry::passes
