// Writes a layer in the pattern that cpu/rewrite/fuse_dynamic.cpp describes, from opset 11.
#pragma once

#include <map>

#include "passes/quantize/weight_writer.h"

namespace ferry::passes::quantization {

class DynamicWriter {
 public:
  explicit DynamicWriter(WeightWriter& writer) : writer_(writer), rewriter_(writer.rewriter()) {}

  /// The layer is a product, or a 1x1 convolution of one pixel.
  void write(const Layer& layer, const RoundedWeights& rounded);

 private:
  /// An input whose rows are each spread from 0 to 1, and then quantized.
  struct Rows {
    Node* quantize = nullptr;
    Value* low = nullptr;
    Value* range = nullptr;
  };

  Value* reduce_rows(Node& before, std::string_view op, Value* input);
  Rows quantize_rows(Node& reader);

  WeightWriter& writer_;
  ir::Rewriter& rewriter_;
  std::map<std::pair<const Value*, const ir::Graph*>, Rows> quantized_inputs_;
};

}  // namespace ferry::passes::quantization
