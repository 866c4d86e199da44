#include "cpu/kernels/elementwise.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/int8/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

/// Walks an operand along a run of the output.
template <typename T>
class Broadcast {
 public:
  Broadcast(const ViewOf<T>& view, const Run& run)
      : pixel_(view.at(view.dims.n > 1 ? run.n : 0, view.dims.h > 1 ? run.y : 0,
                       view.dims.w > 1 ? run.x : 0)),
        stride_(view.dims.w > 1 ? view.stride : 0),
        one_channel_(view.dims.c == 1) {}

  HWY_INLINE auto operator[](Index c) const {
    if constexpr (std::is_same_v<T, float>) {
      return one_channel_ ? splat(*pixel_) : load(pixel_ + c);
    } else {
      return one_channel_ ? hn::Set(Integers(), *pixel_) : load_widened(pixel_ + c);
    }
  }
  void advance() { pixel_ += stride_; }

 private:
  const T* pixel_;
  Index stride_;
  bool one_channel_;
};

template <Arithmetic Kind>
HWY_INLINE Vector calculate(Vector a, Vector b) {
  if constexpr (Kind == Arithmetic::add) return a + b;
  if constexpr (Kind == Arithmetic::subtract) return a - b;
  if constexpr (Kind == Arithmetic::multiply) return a * b;
  if constexpr (Kind == Arithmetic::divide) return a / b;
  return hn::IfNegativeThenElse(a, a * b, a);
}

template <Arithmetic Kind>
void binary_op_as(const View& a, const View& b, const View& output, const Activation& activation,
                  Range pixels) {
  const Vector low = splat(activation.low);
  const Vector high = splat(activation.high);
  const Index channels = output.dims.c;
  while (pixels.size() > 0) {
    const Run run = take_run(pixels, output.dims);
    Broadcast<float> left(a, run);
    Broadcast<float> right(b, run);
    for (Index x = run.x; x < run.x + run.count; ++x, left.advance(), right.advance()) {
      float* to = output.at(run.n, run.y, x);
      for (Index c = 0; c < channels; c += lanes) {
        store(clamp(calculate<Kind>(left[c], right[c]), low, high), to + c);
      }
      finish(activation, to, 0, 1, channels);
    }
  }
}

template <Arithmetic Kind>
void binary_op_as(const Int8View& a, const Int8View& b, const Int8View& output,
                  const Activation& activation, Range pixels) {
  const Dequantizer real_a(a.quantization);
  const Dequantizer real_b(b.quantization);
  const Quantizer quantizer(output.quantization, activation);
  const Packer<Floats> pack(output.quantization, activation);
  const Index channels = output.dims.c;
  while (pixels.size() > 0) {
    const Run run = take_run(pixels, output.dims);
    Broadcast<std::uint8_t> left(a, run);
    Broadcast<std::uint8_t> right(b, run);
    for (Index x = run.x; x < run.x + run.count; ++x, left.advance(), right.advance()) {
      std::uint8_t* to = output.at(run.n, run.y, x);
      const auto steps = [&](Index c) HWY_ATTR {
        return quantizer.steps_of(calculate<Kind>(real_a(left[c]), real_b(right[c])));
      };
      Index c = 0;
      // Division can give NaN, which Packer quantizes differently from one CPU to another.
      for (; Kind != Arithmetic::divide && c + 3 * lanes < channels; c += 4 * lanes) {
        store_packed<4>(
            pack(steps(c), steps(c + lanes), steps(c + 2 * lanes), steps(c + 3 * lanes)), to + c);
      }
      for (; c < channels; c += lanes) quantizer.write_steps(steps(c), to + c);
    }
  }
}

}  // namespace

template <typename Tensor>
void binary_op(Arithmetic arithmetic, const Tensor& a, const Tensor& b, const Tensor& output,
               const Activation& activation, Range pixels) {
  using enum Arithmetic;
  switch (arithmetic) {
    case add: return binary_op_as<add>(a, b, output, activation, pixels);
    case subtract: return binary_op_as<subtract>(a, b, output, activation, pixels);
    case multiply: return binary_op_as<multiply>(a, b, output, activation, pixels);
    case divide: return binary_op_as<divide>(a, b, output, activation, pixels);
    case prelu: return binary_op_as<prelu>(a, b, output, activation, pixels);
  }
}

void scale_channels(const View input, const float* scale, const Epilogue epilogue,
                    const View output, Range pixels) {
  const Vector low = splat(epilogue.activation.low);
  const Vector high = splat(epilogue.activation.high);
  const Index channels = output.dims.c;
  for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    const float* from = input.pixel(pixel);
    float* to = output.pixel(pixel);
    for (Index c = 0; c < channels; c += lanes) {
      Vector real = hn::MulAdd(load(from + c), load(scale + c), load(epilogue.bias + c));
      if (epilogue.residual.data != nullptr) real += load(epilogue.residual.pixel(pixel) + c);
      store(clamp(real, low, high), to + c);
    }
    finish(epilogue.activation, to, 0, 1, channels);
  }
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void binary_op(Isa isa, Arithmetic arithmetic, const View& a, const View& b, const View& output,
               const Activation& activation, Range pixels) {
  FERRY_FOR_ISA(isa, binary_op<View>)(arithmetic, a, b, output, activation, pixels);
}

void binary_op(Isa isa, Arithmetic arithmetic, const Int8View& a, const Int8View& b,
               const Int8View& output, const Activation& activation, Range pixels) {
  FERRY_FOR_ISA(isa, binary_op<Int8View>)(arithmetic, a, b, output, activation, pixels);
}

void scale_channels(Isa isa, const View& input, const float* scale, const Epilogue& epilogue,
                    const View& output, Range pixels) {
  FERRY_FOR_ISA(isa, scale_channels)(input, scale, epilogue, output, pixels);
}

}  // namespace ferry::cpu
#endif
