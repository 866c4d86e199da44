#pragma once

#include <string_view>
#include <unordered_map>

namespace ferry {

/// What a model has already done to the scores in an output.
enum class Activation {
  none,  ///< They are logits.
  softmax,
  log_softmax,
  sigmoid,
  unknown,  ///< They come from a branch, a function or an average: only their values can tell.
};

/// Follows an output back through the nodes that only reshape or convert it.
class ActivationFinder {
 public:
  /// The strings must outlive the finder. `op` has its domain in front, unless that is ONNX's.
  void add_node(std::string_view op, std::string_view first_input, std::string_view output);
  Activation find(std::string_view output) const;

 private:
  struct Producer {
    std::string_view op;
    std::string_view input;
  };

  Producer source_of(std::string_view value) const;

  std::unordered_map<std::string_view, Producer> producers_;
};

}  // namespace ferry
