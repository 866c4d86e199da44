#include "cpu/kernels/int8/table.h"

#include "os/simd.h"
#define HWY_TARGET_INCLUDE "cpu/kernels/int8/table.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX2
namespace {

/// vpshufb picks among 16 bytes, or gives 0 for a negative index. So the table's rows of 16 are
/// stored as XOR differences, which an index accumulates until subtracting 16 makes it negative.
class ShuffledTable {
  using Tag = hn::ScalableTag<std::int8_t>;
  using Bytes = hn::Vec<hn::ScalableTag<std::uint8_t>>;
  static constexpr int rows_in_half = 8;

 public:
  explicit HWY_INLINE ShuffledTable(const Int8Table& table) {
    const auto row = [&](int i) HWY_ATTR {
      return hn::LoadDup128(Tag(), reinterpret_cast<const std::int8_t*>(&table[16 * i]));
    };
    for (int i = 0; i < 2 * rows_in_half; ++i)
      steps_[i] = i % rows_in_half == 0 ? row(i) : hn::Xor(row(i), row(i - 1));
  }

  HWY_INLINE Bytes operator()(Bytes bytes) const {
    const auto signed_bytes = hn::BitCast(Tag(), bytes);
    auto index = hn::And(signed_bytes, hn::Set(Tag(), 127));
    auto low = hn::Zero(Tag());
    auto high = hn::Zero(Tag());
    FERRY_UNROLL
    for (int i = 0; i < rows_in_half; ++i, index -= hn::Set(Tag(), 16)) {
      low = hn::Xor(low, hn::TableLookupBytesOr0(steps_[i], index));
      high = hn::Xor(high, hn::TableLookupBytesOr0(steps_[rows_in_half + i], index));
    }
    return hn::BitCast(hn::DFromV<Bytes>(), hn::IfNegativeThenElse(signed_bytes, high, low));
  }

 private:
  hn::Vec<Tag> steps_[2 * rows_in_half];
};

}  // namespace
#endif

void look_up(const Int8Table& table, const Int8View input, const Int8View output, Range pixels) {
  // If only padding lanes lie between the pixels, treat them as one contiguous run.
  const bool joined =
      input.stride == output.stride && output.stride == round_up(output.dims.c, lanes);
  const Index count = joined ? pixels.size() * output.stride : round_up(output.dims.c, lanes);
  const auto for_each_stretch = [&](const auto& translate) HWY_ATTR {
    for (Index pixel = pixels.begin; pixel < pixels.end; pixel += joined ? pixels.size() : 1) {
      translate(input.pixel(pixel), output.pixel(pixel));
    }
  };
#if HWY_TARGET == HWY_AVX3
  // The table is 128 16-bit words, and vpermt2w picks among 64 of them.
  const hn::ScalableTag<std::uint16_t> words;
  const hn::Rebind<std::uint8_t, decltype(words)> bytes;
  hn::Vec<decltype(words)> parts[4];
  for (Index i = 0; i < 4; ++i)
    parts[i] = hn::BitCast(words, hn::LoadU(hn::ScalableTag<std::uint8_t>(), &table[64 * i]));
  for_each_stretch([&](const std::uint8_t* from, std::uint8_t* to) HWY_ATTR {
    for (Index i = 0; i < count; i += 2 * lanes) {
      const auto byte = hn::PromoteTo(words, hn::LoadU(bytes, from + i));
      const auto word = hn::ShiftRight<1>(byte);
      const auto pick = [&](int part) HWY_ATTR {
        return decltype(word){
            _mm512_permutex2var_epi16(parts[part].raw, word.raw, parts[part + 1].raw)};
      };
      const auto pair = hn::IfThenElse(hn::TestBit(byte, hn::Set(words, 128)), pick(2), pick(0));
      const auto result =
          hn::IfThenElse(hn::TestBit(byte, hn::Set(words, 1)), hn::ShiftRight<8>(pair), pair);
      _mm512_mask_cvtepi16_storeu_epi8(to + i, count - i > lanes ? ~0U : 0xffff, result.raw);
    }
  });
#elif HWY_TARGET == HWY_AVX2
  const ShuffledTable shuffled(table);
  for_each_stretch([&](const std::uint8_t* from, std::uint8_t* to) HWY_ATTR {
    const hn::ScalableTag<std::uint8_t> bytes;
    Index i = 0;
    for (; i + 4 * lanes <= count; i += 4 * lanes)
      hn::StoreU(shuffled(hn::LoadU(bytes, from + i)), bytes, to + i);
    for (; i < count; ++i) to[i] = table[from[i]];
  });
#else
  for_each_stretch([&](const std::uint8_t* from, std::uint8_t* to) {
    _Pragma("GCC unroll 8") for (Index i = 0; i < count; ++i) to[i] = table[from[i]];
  });
#endif
}

}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

void look_up(Isa isa, const Int8Table& table, const Int8View& input, const Int8View& output,
             Range pixels) {
  FERRY_FOR_ISA(isa, look_up)(table, input, output, pixels);
}

}  // namespace ferry::cpu
#endif
