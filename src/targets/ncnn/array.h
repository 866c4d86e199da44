// Arithmetic on tensors of any rank, in the manner of NumPy, that emits ncnn layers.
//
// An Array has the shape that ONNX gives it. Its blob holds the same elements in the same order,
// under whatever dims the last layer left. So a Reshape costs nothing until a layer needs other
// dims, and a batch axis is just an axis of 1, wherever it has been moved to.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "targets/ncnn/network.h"

namespace ferry::ncnn {

/// Thrown for what ncnn cannot do.
struct Unsupported : std::exception {
  Unsupported(std::string why, std::string what_to_do)
      : reason(std::move(why)), way_round(std::move(what_to_do)) {}

  std::string reason, way_round;
};

/// The size as a number. If it is dynamic, throws Unsupported naming `what`.
std::int64_t fixed(const Dim& size, std::string_view what);
[[noreturn]] void refuse_dynamic(std::string_view what);

struct Array {
  Network* network = nullptr;
  BlobId blob = 0;
  Dims shape;

  int rank() const { return static_cast<int>(shape.size()); }
  const Dims& stored() const { return network->blobs[blob].dims; }
  /// Its only element, if it is a constant of one.
  std::optional<float> scalar() const;
};

using Arrays = std::vector<Array>;

// Shapes, and the blobs under them.

Tensor tensor_of(const Floats& numbers);
Dims part(const Dims& dims, std::int64_t begin, std::int64_t end);
Dims replaced(Dims dims, int axis, Dim size);
/// Without leading axes of 1, and with the outermost merged if more than four remain.
Dims plain_dims(const Dims& shape);
/// The settings of an Input or MemoryData. Dynamic sizes are left out.
Settings extent_settings(const Dims& dims);

Array constant(Network& network, const Tensor& floats);
Array reshape(Array array, Dims shape);
/// The same array in a blob of these dims.
Array stored_as(const Array& array, const Dims& dims);

/// The array in a blob of which one axis is the array's `axis`.
struct AxisView {
  Array array;
  int axis;
};
AxisView view_along(const Array& array, int axis);

/// Adds a layer that reads the inputs' blobs as they are. Its blob has `dims`.
Array add_layer(std::string type, const Arrays& inputs, Dims dims, Dims shape,
                Settings settings = {}, Weights weights = {});
/// Adds a layer that changes neither dims nor shape.
Array apply(std::string type, const Array& input, Settings settings = {}, Weights weights = {});

/// Sizes as an expression that ncnn works out at run time from the blobs in `inputs`, to which it
/// adds those that it needs.
std::string size_expression(const Dims& sizes, Arrays& inputs);

// Moving elements.

Array transpose(const Array& array, const Ints& permutation);
/// `count` elements from `start` to `end`, which may lie past the end of the axis.
Array slice(const Array& array, int axis, const Dim& start, const Dim& end, const Dim& count);
Array slice(const Array& array, int axis, const Dim& start, const Dim& count);
Array every_nth(const Array& array, int axis, std::int64_t step);
Array concat(const Arrays& parts, int axis);
/// `pads` is as in ONNX: all that go before, then all that go after. None is negative.
Array pad(Array array, const Ints& pads, padding::Type type, float value);
Array repeat(const Array& array, int axis, std::int64_t times);
Array expand(Array array, const Dims& shape);
/// 0, 1, 2 and so on.
Array count_up(Network& network, const Dim& count);

// Arithmetic. Integers are floats, and booleans are 0 and 1.

Dims broadcast_shape(const Dims& a, const Dims& b);
Array unary(unary_op::Type type, const Array& x);
Array binary(binary_op::Type type, Array a, Array b);
Array binary(binary_op::Type type, const Array& a, float b);
Array operator+(const Array& a, const Array& b);
Array operator-(const Array& a, const Array& b);
Array operator*(const Array& a, const Array& b);
Array operator/(const Array& a, const Array& b);
Array operator+(const Array& a, float b);
Array operator*(const Array& a, float b);
Array operator-(float a, const Array& b);
Array clamp(const Array& x, float low, float high);
Array is_above(const Array& x, float level);
Array is_zero(const Array& x);
Array select(const Array& condition, const Array& yes, const Array& no);
/// The axes stay, with a size of 1.
Array reduce(reduction::Type type, Array x, Ints axes);
Array matmul(Array a, Array b);
/// Replaces an axis of n elements by m sums of them. `weights` is [n, m].
Array mix_along(const Array& x, int axis, const Array& weights);

}  // namespace ferry::ncnn
