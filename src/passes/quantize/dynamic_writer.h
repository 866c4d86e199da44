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
  /// real = bytes * step + low, with a step and a low for each row.
  struct Rows {
    Value* bytes = nullptr;
    Value* step = nullptr;
    Value* low = nullptr;
  };

  Value* reduce_rows(Node& before, std::string_view op, Value* input);
  Rows quantize_rows(Node& reader);

  WeightWriter& writer_;
  ir::Rewriter& rewriter_;
  std::map<std::pair<const Value*, const ir::Graph*>, Rows> quantized_inputs_;
};

}  // namespace ferry::passes::quantization
