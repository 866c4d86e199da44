// The nodes whose weights can be int8.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "ferry/quantize.h"
#include "graph/graph.h"
#include "passes/quantize/settings.h"

namespace ferry::passes::quantization {

using graph::Module;
using graph::Node;
using graph::Value;

/// Its weight is a matrix: each of `channels` outputs is a sum of `depth` products.
struct Layer {
  enum class Kind {
    convolution,
    product,  ///< Gemm or MatMul.
    table,    ///< A Gather of embeddings. Its channels are the rows.
  };

  const Node* node = nullptr;
  Kind kind = Kind::product;
  const Value* input = nullptr;
  const Value* weight = nullptr;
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
const std::string& name_of(const Node& node);

/// In the order in which they run. Nodes with weights that cannot be int8 go to `left_float`, as do
/// those that `keep_float` names.
std::vector<Layer> find_layers(const Module& module, Mode mode,
                               const std::vector<std::string>& keep_float,
                               std::vector<QuantizeReport::FloatLayer>& left_float);

/// Dynamic where matrix products do more of the arithmetic than convolutions, on these inputs.
Mode suitable_mode(const Module& module, const Tensors& inputs);

void refuse_if_quantized(const Module& module);

}  // namespace ferry::passes::quantization
