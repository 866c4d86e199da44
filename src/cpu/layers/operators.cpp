// The operator table. Each family lists its operators in its own file.
#include "cpu/layers/lowering.h"

namespace ferry::cpu {

using Family = Operators();
Family activation_operators, arithmetic_operators, attention_operators,
    batch_normalization_operators, concat_operators, conv_transpose_operators,
    dynamic_quantization_operators, gemm_operators, layer_normalization_operators, moment_operators,
    pad_operators, pool_operators, quantization_operators, reshape_operators, resize_operators,
    shape_operators, slice_operators;

const Operator* find_operator(const Node& node) {
  static const auto table = [] {
    std::map<std::string_view, Operator> all;
    for (Family* family :
         {activation_operators, arithmetic_operators, attention_operators,
          batch_normalization_operators, concat_operators, conv_transpose_operators,
          dynamic_quantization_operators, gemm_operators, layer_normalization_operators,
          moment_operators, pad_operators, pool_operators, quantization_operators,
          reshape_operators, resize_operators, shape_operators, slice_operators}) {
      for (const Operator& each : family()) all.emplace(each.name, each);
    }
    return all;
  }();
  const auto found = table.find(qualified_op(node));
  return found != table.end() && node.input(0) && node.output() ? &found->second : nullptr;
}

}  // namespace ferry::cpu
