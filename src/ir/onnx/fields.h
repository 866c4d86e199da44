// The field numbers of onnx.proto.
#pragma once

#include <cstdint>

namespace ferry::ir::field {

using Number = std::uint64_t;

namespace model {
enum : Number { ir_version = 1, graph = 7, opset = 8, metadata = 14, training = 20, function = 25 };
}
namespace opset {
enum : Number { domain = 1, version = 2 };
}
namespace entry {
enum : Number { key = 1, value = 2 };
}
namespace training {
enum : Number { initialization = 1, algorithm = 2 };
}
namespace function {
enum : Number { name = 1, node = 7, opset = 9, domain = 10, attribute = 11, overload = 13 };
}
namespace graph {
enum : Number {
  node = 1,
  name = 2,
  initializer = 5,
  input = 11,
  output = 12,
  value_info = 13,
  sparse_initializer = 15,
};
}
namespace node {
enum : Number { input = 1, output = 2, name = 3, op = 4, attribute = 5, domain = 7, overload = 8 };
}
namespace attribute {
enum : Number {
  name = 1,
  real = 2,
  integer = 3,
  text = 4,
  tensor = 5,
  graph = 6,
  reals = 7,
  integers = 8,
  texts = 9,
  tensors = 10,
  graphs = 11,
  type = 20,
  reference = 21,
  sparse_tensor = 22,
  sparse_tensors = 23,
};
/// The `type` of an attribute is one less than the number of the field that holds it, up to
/// `graphs`. This is the one other type that the IR looks into.
constexpr std::int64_t sparse_tensor_type = 11;
}  // namespace attribute
namespace value_info {
enum : Number { name = 1, type = 2 };
}
namespace type {
enum : Number { tensor = 1, sequence = 4, map = 5 };
}
namespace sequence {
enum : Number { element = 1 };
}
namespace tensor_type {
enum : Number { element = 1, shape = 2 };
}
namespace shape {
enum : Number { axis = 1 };
}
namespace axis {
enum : Number { size = 1, name = 2 };
}
namespace tensor {
enum : Number {
  dims = 1,
  type = 2,
  floats = 4,
  int32s = 5,
  strings = 6,
  int64s = 7,
  name = 8,
  raw = 9,
  doubles = 10,
  uint64s = 11,
  external = 13,
  location = 14,
};
constexpr int string_type = 8;
}  // namespace tensor
namespace sparse {
enum : Number { values = 1, indices = 2, dims = 3 };
}

}  // namespace ferry::ir::field
