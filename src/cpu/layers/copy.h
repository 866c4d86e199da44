#pragma once

#include "cpu/layers/split.h"

namespace ferry::cpu {

/// Copies all the channels of `from` to the start of `to`'s.
template <typename T>
struct ChannelCopy {
  ViewOf<T> from;
  ViewOf<T> to;
};

/// A view of some of a tensor's channels.
template <typename T>
ViewOf<T> channels_of(ViewOf<T> view, Range channels) {
  view.data += channels.begin;
  view.dims.c = channels.size();
  return view;
}

template <typename T>
Job copy_channels(const std::vector<ChannelCopy<T>>& copies, const Dims& dims, int threads) {
  if (copies.empty()) return {};
  return job_over_pixels("copy", 0, dims, threads, [=](Range pixels) {
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      for (const auto& [from, to] : copies)
        std::copy_n(from.pixel(pixel), from.dims.c, to.pixel(pixel));
    }
  });
}

}  // namespace ferry::cpu
