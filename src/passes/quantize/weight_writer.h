#pragma once

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/rewriter.h"
#include "passes/quantize/layers.h"
#include "passes/quantize/rounding.h"

namespace ferry::passes::quantization {

/// The node of a clone that stands for `original`.
Node& twin_of(Module& clone, const Node& original);

/// A copy of the float model that is being rewritten. Its arguments are parts of the original.
class WeightWriter {
 public:
  struct Stored {
    Value* values;
    Value* scales;
  };

  explicit WeightWriter(const Module& original) : copy_(original.clone()), rewriter_(copy_) {}

  ir::Rewriter& rewriter() { return rewriter_; }
  Value& twin(const Value& original);
  Node& twin(const Node& original) { return twin_of(copy_, original); }

  /// An initializer beside `owner`, named for it.
  Value* constant(const Value& owner, std::string_view suffix, Tensor tensor);

  /// If `may_share`, layers that shared a weight still do.
  Stored store(const Layer& layer, Tensor values, Tensor scales, bool may_share);

  /// For a kernel that multiplies with uint8. ONNX Runtime's exact mode cannot load an int8 weight
  /// or zero point that has two users, so a shared weight is made uint8, which is exact as it is.
  Stored store_for_kernel(const Layer& layer, Tensor values, const std::vector<float>& scales,
                          bool may_share);
  Value* zero_points(const Layer& layer, const Stored& stored);

  /// For a layer that is_weight_only. Runtimes dequantize its weights on load, or a table's rows as
  /// they are read, so only the file shrinks.
  void store_only(const Layer& layer, const RoundedWeights& rounded);
  Value* to_float(Node& before, Value* integers);

  /// Puts the bias that rounding corrected in place of the layer's own.
  void set_float_bias(const Layer& layer, const RoundedWeights& rounded);

  Module finish() &&;

 private:
  struct Shared {
    Tensor values, scales;
    Stored stored;
  };

  /// With a scale for each channel, in a shape that broadcasts over it.
  Stored store_to_broadcast(const Layer& layer, const RoundedWeights& rounded);

  Module copy_;
  ir::Rewriter rewriter_;
  std::unordered_map<const Value*, std::vector<Shared>> shared_;
};

template <typename T>
Tensor tensor_of(const std::vector<T>& numbers, Shape shape) {
  Tensor tensor(element_type_of<T>(), std::move(shape));
  std::ranges::copy(numbers, tensor.values<T>().begin());
  return tensor;
}

template <typename T>
Tensor tensor_of(const std::vector<T>& numbers) {
  return tensor_of(numbers, {std::ssize(numbers)});
}

template <typename T>
Tensor scalar_of(T number) {
  return tensor_of(std::vector{number}, {});
}

}  // namespace ferry::passes::quantization
