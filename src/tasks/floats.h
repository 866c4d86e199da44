#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "base/elements.h"
#include "base/error.h"
#include "ferry/tensor.h"
#include "ir/tensors.h"

namespace ferry {

/// An output as float32, copied only if it is of another type. Fails if it holds a NaN.
inline Tensor floats_of(const Tensors& outputs, const std::string& name) {
  Tensor floats = outputs.at(name);
  if (floats.type() != ElementType::float32) {
    const std::vector<double> values = to_doubles(floats);
    floats = Tensor(ElementType::float32, floats.shape());
    std::copy_n(values.begin(), floats.size(), floats.values<float>().begin());
  }
  if (std::ranges::any_of(floats.values<float>(), [](float x) { return std::isnan(x); })) {
    fail("output \"{}\" holds NaN; check the weights and the input's range", name);
  }
  return floats;
}

/// An image's outputs, each put through floats_of once, when it is first asked for.
class FloatOutputs {
 public:
  explicit FloatOutputs(const Tensors& outputs) : outputs_(outputs) {}

  const Tensor& operator[](const std::string& name) const {
    const auto found = floats_.find(name);
    return found != floats_.end() ? found->second : floats_[name] = floats_of(outputs_, name);
  }

 private:
  const Tensors& outputs_;
  mutable Tensors floats_;
};

}  // namespace ferry
