// Whole-tensor operations, as in NumPy, of which most operators are a few.
#pragma once

#include "cpu/dense/context.h"
#include "cpu/kernels/dense.h"

namespace ferry::cpu::dense {

/// float32, float64, bool, and the integers from 8 bits to int64.
bool is_supported(ElementType type);

Tensor cast(const Context& context, const Tensor& x, ElementType type);
Tensor scalar(const Context& context, double value, ElementType type = ElementType::float32);
Shape integers(const Context& context, const Tensor& x);
Tensor int64_list(const Shape& values);

/// It shares the elements, and refuses another count of them.
Tensor reshape(const Tensor& x, Shape shape);
/// A copy of the elements that lie at these strides from `offset`.
Tensor strided(const Context& context, const Tensor& x, Shape shape, const Shape& strides,
               Index offset = 0);
Tensor permute(const Context& context, const Tensor& x, const Shape& permutation);
Tensor slice(const Context& context, const Tensor& x, Index axis, Index first, Index length);
Tensor concat(const Context& context, const std::vector<Tensor>& parts, Index axis);
/// These places along an axis. A place of -1 gives `fill`, which is one element.
Tensor take(const Context& context, const Tensor& x, Index axis, const Shape& places,
            const Tensor* fill = nullptr);

Shape broadcast_shape(const Shape& a, const Shape& b);
Shape broadcast_strides(const Shape& own, const Shape& result);

/// It begins with ZipKernel's. The comparisons give bool.
enum class Binary {
  add,
  subtract,
  multiply,
  divide,
  min,
  max,
  power,
  modulo,
  remainder,
  prelu,
  bit_and,
  bit_or,
  bit_xor,
  equal,
  less,
  less_equal
};
Tensor binary(const Context& context, Binary operation, const Tensor& a, const Tensor& b);

Tensor map(const Context& context, const Tensor& x, const std::function<double(double)>& function);
// These three take float32.
Tensor map(const Context& context, const Tensor& x, MapKernel kernel, float alpha = 0);
Tensor activated(const Context& context, const Tensor& x, const Activation& activation);

Tensor softmax_of_rows(const Context& context, const Tensor& x);  ///< Along the last axis.

/// By add, multiply, min or max. The axes stay, with a size of 1.
Tensor reduce(const Context& context, Binary operation, const Tensor& x, Shape axes);

/// The right side of products, packed for the GEMM microkernel.
class PackedMatrices {
 public:
  /// `b` is float32 [..., depth, columns], or with `is_transposed` [..., columns, depth].
  PackedMatrices(const Context& context, const Tensor& b, bool is_transposed = false);
  /// `a` is [..., rows, depth]. The leading axes broadcast. Going `backwards` every other time
  /// starts on the panels that are still in the cache.
  Tensor multiply(const Context& context, const Tensor& a, bool backwards = false) const;

 private:
  Shape batch_;
  Index depth_;
  Index columns_;
  Tensor panels_;
};
/// Of tensors of any one type, with two axes or more.
Tensor matmul(const Context& context, const Tensor& a, const Tensor& b,
              bool b_is_transposed = false);

}  // namespace ferry::cpu::dense
