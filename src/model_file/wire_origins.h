// Where each value of an ONNX file comes from, read only when it is asked for.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "model_file/output_range.h"
#include "os/file.h"

namespace ferry {

/// It keeps views of the file's bytes.
class WireOrigins {
 public:
  void add_node(std::string_view output, Bytes node);
  void add_initializer(std::string_view name, Bytes tensor);

  ValueOrigin operator()(const std::string& value) const;

 private:
  struct Source {
    Bytes message;  ///< Empty if two subgraphs use the name.
    bool is_node = false;
  };

  void add(std::string_view name, Source source);

  std::unordered_map<std::string_view, Source> sources_;
};

/// A constant from the bytes of its elements, unless they are many, or not all there.
std::optional<Tensor> small_constant(int onnx_type, const Shape& shape, Bytes elements);

}  // namespace ferry
