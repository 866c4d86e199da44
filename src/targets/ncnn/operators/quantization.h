// ncnn's int8 layers quantize their own input, by one scale and with no zero point. So a QDQ pair
// becomes a clamp, and a layer that reads one, with quantized weights, becomes an int8 layer.
#pragma once

#include <string>

#include "targets/ncnn/lowering.h"

namespace ferry::ncnn {

/// A convolution, deconvolution or InnerProduct, before it is emitted.
struct WeightedLayer {
  std::string type;
  Settings settings;
  Tensor filters;  ///< float32, one output's after another.
  std::int64_t outputs = 0;
  Floats bias;  ///< May be empty.

  // The ONNX values that decide on int8. Null for a layer that has no int8 form.
  const Value* data = nullptr;
  const Value* weight = nullptr;
  std::int64_t first_output = 0;  ///< Among those of `weight`, if the layer has only some.
};

bool is_int8(const Value& data, const Value& weight, const Context& context);

Array add_weighted(WeightedLayer layer, const Array& input, Dims dims, Dims shape,
                   const Context& context);

}  // namespace ferry::ncnn
