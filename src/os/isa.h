// The instruction sets that ferry has kernels for.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

namespace ferry {

/// What a CPU may have beyond its architecture's baseline, which is SSE2 or NEON.
enum class Feature {
  avx2,  ///< With the rest of x86-64-v3, such as FMA.
  avx_vnni,
  avx512,  ///< With the rest of x86-64-v4.
  avx512_vnni,
  avx512_bf16,
  neon_dot,
  neon_i8mm,
};

/// A set of features.
class Isa {
 public:
  constexpr Isa() = default;
  constexpr Isa(std::initializer_list<Feature> features) {
    for (const Feature feature : features) bits_ |= 1U << static_cast<int>(feature);
  }

  constexpr bool has(Feature feature) const { return has(Isa{feature}); }
  constexpr bool has(Isa all) const { return (bits_ & all.bits_) == all.bits_; }

  constexpr Isa operator|(Isa other) const { return of_bits(bits_ | other.bits_); }
  constexpr Isa operator&(Isa other) const { return of_bits(bits_ & other.bits_); }
  constexpr bool operator==(const Isa&) const = default;

 private:
  static constexpr Isa of_bits(unsigned bits) {
    Isa isa;
    isa.bits_ = bits;
    return isa;
  }

  unsigned bits_ = 0;
};

/// Whether one instruction sums four 8-bit products into 32 bits, at the widest vectors.
constexpr bool has_dot_product(Isa isa) {
  if (isa.has(Feature::avx512)) return isa.has(Feature::avx512_vnni);
  return isa.has(Feature::avx_vnni) || isa.has(Feature::neon_dot);
}

/// A set that has a name, as FERRY_ISA takes it.
struct NamedIsa {
  std::string_view name;
  Isa needs;
  Isa may_use;  ///< Beyond those, and beyond what the sets before it allow.
};

/// Those of this architecture, the best last.
std::span<const NamedIsa> named_isas();

/// The name of the best set that it contains.
std::string_view to_string(Isa isa);

}  // namespace ferry
