#include "cpu/kernels/winograd.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

template <int Height, int Width>
void transform_input_tile(const Run& corner, const View& input, const float* zeros, float* result,
                          Index point_stride) {
  const float* sources[Height][Width];
  point_at_patch(corner, input, zeros, sources);
  const Index channels = input.dims.c;
  for (Index c = 0; c < channels; c += lanes) {
    float* to = result + c;
    transform_2d<Vector, Height, Height, Interpolation<Height>::input, Width, Width,
                 Interpolation<Width>::input>([&](int y, int x)
                                                  HWY_ATTR { return load(sources[y][x] + c); },
                                              [&](int, int, Vector value) HWY_ATTR {
                                                store(value, to);
                                                to += point_stride;
                                              });
  }
}

/// For a filter of this height and width, and tiles of `Size`.
template <int KernelY, int KernelX, int Size>
struct Form {
  static constexpr int height = KernelY > 1 ? Size : 1;
  static constexpr int width = KernelX > 1 ? Size : 1;
  static constexpr int span_y = height + KernelY - 1;
  static constexpr int span_x = width + KernelX - 1;
  using Down = Interpolation<span_y>;
  using Along = Interpolation<span_x>;

  static void transform_filters(const float* filters, Index count, float* result) {
    for (Index i = 0; i < count; i += lanes) {
      transform_2d<Vector, KernelY, span_y, Down::filter, KernelX, span_x, Along::filter>(
          [&](int y, int x) HWY_ATTR { return load(filters + (y * KernelX + x) * count + i); },
          [&](int y, int x, Vector value)
              HWY_ATTR { store(value, result + (y * span_x + x) * count + i); });
    }
  }

  static void transform_output(const Run& corner, const float* products, Index point_stride,
                               Range channels, const Epilogue& epilogue, const View& output) {
    const Index rows = std::min<Index>(height, output.dims.h - corner.y);
    const Index columns = std::min<Index>(width, output.dims.w - corner.x);
    const Index row = output.dims.w;
    const Index stride = output.stride;
    const Index residual_stride = epilogue.residual.stride;
    float* target = output.at(corner.n, corner.y, corner.x);
    const float* residual = epilogue.residual.data != nullptr
                                ? epilogue.residual.at(corner.n, corner.y, corner.x)
                                : nullptr;
    const Vector low = splat(epilogue.activation.low);
    const Vector high = splat(epilogue.activation.high);
    for (Index c = channels.begin; c < channels.end; c += lanes, products += lanes) {
      const Vector bias = load(epilogue.bias + c);
      transform_2d<Vector, span_y, height, Down::output, span_x, width, Along::output>(
          [&](int y, int x) HWY_ATTR { return load(products + (y * span_x + x) * point_stride); },
          [&](int y, int x, Vector value) HWY_ATTR {
            if (y >= rows || x >= columns) return;
            value += bias;
            if (residual != nullptr) value += load(residual + (y * row + x) * residual_stride + c);
            store(clamp(value, low, high), target + (y * row + x) * stride + c);
          });
    }
    for (Index y = 0; y < rows; ++y) {
      finish(epilogue.activation, target + y * row * stride + channels.begin, stride, columns,
             channels.size());
    }
  }
};

struct Transforms {
  Index kernel_y, kernel_x, size;
  decltype(&transform_input_tile<4, 4>) input;
  decltype(&Form<3, 3, 2>::transform_filters) filters;
  decltype(&Form<3, 3, 2>::transform_output) output;
};

template <int KernelY, int KernelX, int Size, typename F = Form<KernelY, KernelX, Size>>
constexpr Transforms form{KernelY,
                          KernelX,
                          Size,
                          transform_input_tile<F::span_y, F::span_x>,
                          F::transform_filters,
                          F::transform_output};

constexpr Transforms forms[] = {form<3, 3, 2>, form<3, 3, 4>, form<5, 5, 2>,
                                form<1, 3, 6>, form<1, 5, 4>, form<1, 7, 2>,
                                form<3, 1, 6>, form<5, 1, 4>, form<7, 1, 2>};

bool suits(const Transforms& each, const Window& window) {
  return each.kernel_y == window.y.kernel && each.kernel_x == window.x.kernel;
}

const Transforms& transforms_for(const Tiling& tiling) {
  return *std::ranges::find_if(forms, [&](const Transforms& each) {
    return suits(each, tiling.window) && each.size == tiling.size;
  });
}

}  // namespace

void transform_filters(const Tiling& tiling, const float* filters, Index count, float* result) {
  transforms_for(tiling).filters(filters, count, result);
}

void transform_inputs(const Tiling& tiling, Range tiles, const View& input, const float* zeros,
                      const TransformedTiles<float>& result) {
  const auto transform = transforms_for(tiling).input;
  transform_each_input(tiling, tiles, tiling.window, result, [&](const Run& corner, float* to) {
    transform(corner, input, zeros, to, result.point_stride);
  });
}

void transform_outputs(const Tiling& tiling, Range tiles, const TransformedTiles<float>& products,
                       Range channels, const Epilogue& epilogue, const View& output) {
  const auto transform = transforms_for(tiling).output;
  const float* from = products.data;
  while (tiles.size() > 0) {
    const Run run = take_run(tiles, tiling.grid);
    for (Index x = run.x; x < run.x + run.count; ++x, from += products.tile_stride) {
      const Run corner{run.n, run.y * tiling.height, x * tiling.width};
      transform(corner, from, products.point_stride, channels, epilogue, output);
    }
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

std::vector<Index> tile_sizes_for(const Window& window) {
  std::vector<Index> sizes;
  const auto is_dense = [](const Axis& axis) { return axis.stride == 1 && axis.dilation == 1; };
  for (const auto& each : HWY_NAMESPACE::forms) {
    if (is_dense(window.y) && is_dense(window.x) && suits(each, window)) sizes.push_back(each.size);
  }
  return sizes;
}

void transform_filters(Isa isa, const Tiling& tiling, const float* filters, Index count,
                       float* result) {
  FERRY_FOR_ISA(isa, transform_filters)(tiling, filters, count, result);
}

void transform_inputs(Isa isa, const Tiling& tiling, Range tiles, const View& input,
                      const float* zeros, const TransformedTiles<float>& result) {
  FERRY_FOR_ISA(isa, transform_inputs)(tiling, tiles, input, zeros, result);
}

void transform_outputs(Isa isa, const Tiling& tiling, Range tiles,
                       const TransformedTiles<float>& products, Range channels,
                       const Epilogue& epilogue, const View& output) {
  FERRY_FOR_ISA(isa, transform_outputs)(tiling, tiles, products, channels, epilogue, output);
}

}  // namespace ferry::cpu
#endif
