// The vectorized loops over one row's pixels, before and after resizing. None reads or writes past
// the counts that it is given.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ferry/image.h"
#include "ferry/tensor.h"
#include "os/cpu_info.h"

namespace ferry {

/// best_isa(), looked up once.
Isa image_isa();

/// An element is (byte / divisor - mean) / std, with a mean and a std for each element.
struct Normalization {
  float divisor;
  const float* mean;
  const float* std;
};

struct PixelKernels {
  /// Turns four bytes a pixel, the last being alpha, into three. It may work in place.
  void (*flatten)(const std::uint8_t* from, std::size_t count, DecodeOptions::Transparency,
                  std::uint8_t* to);

  /// Turns three bytes a pixel into three planes.
  void (*split)(const std::uint8_t* from, std::size_t count, std::uint8_t* first,
                std::uint8_t* second, std::uint8_t* third);

  /// Turns RGB into BGR, or back.
  void (*reverse)(const std::uint8_t* from, std::size_t count, std::uint8_t* to);

  /// Takes torchvision's steps in float32, so that it gives torchvision's bits.
  void (*normalize)(const std::uint8_t* from, std::size_t count, const Normalization&, ElementType,
                    void* to);
};

const PixelKernels& pixel_kernels(Isa isa = image_isa());

}  // namespace ferry
