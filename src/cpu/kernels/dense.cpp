#include "cpu/kernels/dense.h"

#include <numbers>

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/dense.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE void map(const float* from, float* to, Index count, const auto& function) {
  Index i = 0;
  for (; i + lanes <= count; i += lanes) store(function(load(from + i)), to + i);
  if (i < count)
    hn::StoreN(function(hn::LoadN(Floats(), from + i, count - i)), Floats(), to + i, count - i);
}

HWY_INLINE void zip(const float* a, Index a_step, const float* b, Index b_step, float* to,
                    Index count, const auto& function) {
  const Vector first = splat(*a);
  const Vector second = splat(*b);
  Index i = 0;
  for (; i + lanes <= count; i += lanes) {
    store(function(a_step != 0 ? load(a + i) : first, b_step != 0 ? load(b + i) : second), to + i);
  }
  if (i == count) return;
  const Vector last = function(a_step != 0 ? hn::LoadN(Floats(), a + i, count - i) : first,
                               b_step != 0 ? hn::LoadN(Floats(), b + i, count - i) : second);
  hn::StoreN(last, Floats(), to + i, count - i);
}

HWY_INLINE Vector exponential(Vector x) {
  return fast_exp2(clamp(x, splat(-110), splat(110)) * splat(std::numbers::log2e_v<float>));
}

/// max(x, 0) + log(1 + t), with t = exp(-|x|) and log(1 + t) = 2 atanh(t / (2 + t)).
HWY_INLINE Vector softplus(Vector x) {
  constexpr float series[] = {2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F};
  const Vector t = exponential(hn::Neg(hn::Abs(x)));
  const Vector s = t / (splat(2) + t);
  return hn::MulAdd(s, polynomial(s * s, series), at_least(x, splat(0)));
}

}  // namespace

void map_floats(MapKernel kernel, float alpha, const float* from, float* to, Index count) {
  switch (kernel) {
    case MapKernel::exp:
      return map(from, to, count, [](Vector x) HWY_ATTR { return exponential(x); });
    case MapKernel::sqrt:
      return map(from, to, count, [](Vector x) HWY_ATTR { return square_root(x); });
    case MapKernel::softplus:
      return map(from, to, count, [](Vector x) HWY_ATTR { return softplus(x); });
    case MapKernel::elu:
      return map(from, to, count, [=](Vector x) HWY_ATTR {
        return hn::IfThenElse(x < splat(0), splat(alpha) * (exponential(x) - splat(1)), x);
      });
  }
}

void zip_floats(ZipKernel kernel, const float* a, Index a_step, const float* b, Index b_step,
                float* to, Index count) {
  const auto with = [&](const auto& function)
                        HWY_ATTR { zip(a, a_step, b, b_step, to, count, function); };
  switch (kernel) {
    case ZipKernel::add: return with([](Vector x, Vector y) HWY_ATTR { return x + y; });
    case ZipKernel::subtract: return with([](Vector x, Vector y) HWY_ATTR { return x - y; });
    case ZipKernel::multiply: return with([](Vector x, Vector y) HWY_ATTR { return x * y; });
    case ZipKernel::divide: return with([](Vector x, Vector y) HWY_ATTR { return quotient(x, y); });
    case ZipKernel::min:
      return with([](Vector x, Vector y)
                      HWY_ATTR { return hn::IfThenElse(hn::IsNaN(y), y, at_most(x, y)); });
    case ZipKernel::max:
      return with([](Vector x, Vector y)
                      HWY_ATTR { return hn::IfThenElse(hn::IsNaN(y), y, at_least(x, y)); });
  }
}

double sum_floats(const float* from, Index count, float center, bool squares) {
  // Each block's sum goes into a double, so that a long row loses no digits.
  constexpr Index block = 32 * lanes;
  double total = 0;
  for (Index i = 0; i < count;) {
    Vector sum = splat(0);
    for (const Index end = std::min(count, i + block); i < end; i += lanes) {
      const Vector x =
          (i + lanes <= end ? load(from + i)
                            : hn::LoadNOr(splat(center), Floats(), from + i, end - i)) -
          splat(center);
      sum = squares ? hn::MulAdd(x, x, sum) : sum + x;
    }
    total += hn::ReduceSum(Floats(), sum);
  }
  return total;
}

void affine_floats(const float* from, float center, float scale, float shift, float* to,
                   Index count) {
  map(from, to, count,
      [=](Vector x) HWY_ATTR { return hn::MulAdd(x - splat(center), splat(scale), splat(shift)); });
}

void quantize_floats(const float* from, Quantization quantization, std::uint8_t flip,
                     std::uint8_t* to, Index count) {
  const hn::Rebind<std::uint8_t, Floats> bytes;
  const Vector zero = splat(static_cast<float>(quantization.zero));
  for (Index i = 0; i < count; i += lanes) {
    const Vector x = quotient(hn::LoadN(Floats(), from + i, count - i), splat(quantization.scale));
    const Vector level = hn::Round(clamp(x, splat(-256), splat(256))) + zero;
    const auto narrow = hn::DemoteTo(bytes, hn::ConvertTo(hn::RebindToSigned<Floats>(), level));
    hn::StoreN(hn::Xor(narrow, hn::Set(bytes, flip)), bytes, to + i, count - i);
  }
}

std::uint32_t largest_magnitude(const float* from, Index count) {
  const hn::RebindToSigned<Floats> bits;
  auto largest = hn::Zero(bits);
  Index i = 0;
  for (; i + lanes <= count; i += lanes)
    largest = hn::Max(largest, hn::BitCast(bits, hn::Abs(load(from + i))));
  const Vector rest = hn::LoadN(Floats(), from + i, count - i);
  return hn::ReduceMax(bits, hn::Max(largest, hn::BitCast(bits, hn::Abs(rest))));
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void map_floats(Isa isa, MapKernel kernel, float alpha, const float* from, float* to, Index count) {
  FERRY_FOR_ISA(isa, map_floats)(kernel, alpha, from, to, count);
}

void zip_floats(Isa isa, ZipKernel kernel, const float* a, Index a_step, const float* b,
                Index b_step, float* to, Index count) {
  FERRY_FOR_ISA(isa, zip_floats)(kernel, a, a_step, b, b_step, to, count);
}

double sum_floats(Isa isa, const float* from, Index count, float center, bool squares) {
  return FERRY_FOR_ISA(isa, sum_floats)(from, count, center, squares);
}

void affine_floats(Isa isa, const float* from, float center, float scale, float shift, float* to,
                   Index count) {
  FERRY_FOR_ISA(isa, affine_floats)(from, center, scale, shift, to, count);
}

void quantize_floats(Isa isa, const float* from, Quantization quantization, std::uint8_t flip,
                     std::uint8_t* to, Index count) {
  FERRY_FOR_ISA(isa, quantize_floats)(from, quantization, flip, to, count);
}

std::uint32_t largest_magnitude(Isa isa, const float* from, Index count) {
  return FERRY_FOR_ISA(isa, largest_magnitude)(from, count);
}

}  // namespace ferry::cpu
#endif
