// What a request will need, as far as that can be known before its work begins.
#pragma once

#include <cstddef>

#include "ferry/tensor.h"
#include "image/decode/decode.h"

namespace ferry::serve {

/// Each class takes up to eight times as long as the one before it, and has queues of its own.
constexpr std::size_t size_classes = 4;

struct Cost {
  double bytes = 0;
  double seconds = 0;

  std::size_t size_class() const;

  Cost operator+(const Cost& other) const { return {bytes + other.bytes, seconds + other.seconds}; }
  Cost operator*(double count) const { return {bytes * count, seconds * count}; }
};

Cost cost_of_decoding(ImageSize image);
Cost cost_of_parsing(std::size_t json_length);
Cost cost_of_tokenizing(std::size_t bytes);

std::size_t count_elements(const Tensors& tensors);

}  // namespace ferry::serve
