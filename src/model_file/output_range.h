// What a graph proves about the numbers in an output, whatever its input is.
#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ferry/tensor.h"

namespace ferry {

struct OutputRange {
  double least = -INFINITY;
  double most = INFINITY;
  bool is_hidden = false;   ///< A loop, a function or an unknown operator may narrow it.
  bool is_softmax = false;  ///< A Softmax's results or their logarithms, at most moved or averaged.
  bool is_logarithm = false;         ///< Of probabilities.
  bool is_of_probabilities = false;  ///< Made of nothing but those and constants.
  bool is_index = false;             ///< An ArgMax's results.

  bool is_probability() const;
};

/// How one value comes about. Values go by any names that tell them apart.
struct ValueOrigin {
  std::string op;  ///< With its domain in front, unless that is ONNX's. Empty if it is no node.
  std::vector<std::string> inputs;  ///< One that is left out is empty. Of an If, its two results.
  std::map<std::string, double> attributes;  ///< Those that are one float.
  std::optional<Tensor> constant;
};

/// Larger constants are weights, which are not read.
constexpr std::size_t most_constant_bytes = 1 << 16;

/// Follows the output back only as far as its range depends on what comes before.
OutputRange prove_range(const std::string& output,
                        const std::function<ValueOrigin(const std::string&)>& origin_of);

}  // namespace ferry
