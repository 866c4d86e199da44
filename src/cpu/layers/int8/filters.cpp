#include "cpu/layers/int8/filters.h"

#include <utility>

#include "cpu/kernels/int8/winograd.h"
#include "cpu/kernels/transpose.h"

namespace ferry::cpu {
namespace {

/// Moves the second weight of each pair that could saturate out of a panel.
std::vector<Remainder> take_remainders(std::int32_t* panel, Index depth, Index vectors, Index lanes,
                                       WeightStore& store) {
  std::vector<Remainder> remainders;
  for (std::int32_t vector = 0; vector < vectors; ++vector) {
    for (std::int32_t k = 0; k < depth; ++k) {
      auto* weights = reinterpret_cast<std::int8_t*>(panel + (k * vectors + vector) * lanes);
      std::int32_t* taken = nullptr;
      for (Index i = 0; i < 4 * lanes; i += 2) {
        if (!could_saturate(weights[i], weights[i + 1])) continue;
        if (taken == nullptr) taken = store.allocate<std::int32_t>(lanes);
        reinterpret_cast<std::int8_t*>(taken)[i + 1] = std::exchange(weights[i + 1], 0);
      }
      if (taken != nullptr) remainders.push_back({k, vector, taken});
    }
  }
  return remainders;
}

}  // namespace

IntegerFilters::IntegerFilters(const SourceFilters& shape, const QuantizedConstant& weights,
                               bool transposed, Isa isa)
    : shape_(shape), bytes_(shape.outputs * shape.filter_size()) {
  const Index size = shape.filter_size();
  const int offset = weights.integers().type() == ElementType::int8 ? 128 : 0;
  const auto* source = static_cast<const std::uint8_t*>(weights.integers().data());
  if (transposed) {
    transpose(isa, size, shape.outputs, source, shape.outputs, bytes_.data(), size, offset);
  } else {
    transpose(isa, 1, std::ssize(bytes_), source, 0, bytes_.data(), 1, offset);
  }

  for (Index output = 0; output < shape.outputs; ++output) {
    const int zero = weights.zero(output) + offset;
    int sum = 0;
    int positive = 0;
    int least = least_;
    int most = most_;
    for (const int byte : std::span(bytes_).subspan(output * size, size)) {
      sum += byte - zero;
      positive += std::max(byte - zero, 0);
      least = std::min(least, byte - zero);
      most = std::max(most, byte - zero);
    }
    zeros_.push_back(zero);
    sums_.push_back(sum);
    least_ = least;
    most_ = most;
    heaviest_ = std::max({heaviest_, positive, positive - sum});
  }
  direct_packing_ = choose_packing(isa);
}

Packing IntegerFilters::choose_packing(Isa isa) const {
  if (!fits_int8()) return Packing::s16;
  for (const Packing packing : {Packing::i8_matrix, Packing::i8}) {
    if (find_int8_gemm_kernel(isa, packing)) return packing;
  }
  const Int8GemmKernel* in_pairs = find_int8_gemm_kernel(isa, Packing::i8_pairs);
  if (!in_pairs) return Packing::s16;

  // Trained weights seldom have two large neighbours. A vector that does is multiplied twice.
  Index risky = 0;
  const Index size = shape_.filter_size();
  for (Index output = 0; output < shape_.outputs; ++output) {
    const std::uint8_t* filter = &bytes_[output * size];
    const int zero = zeros_[output];
    for (Index pair = 0; pair + shape_.taps < size; pair += 2 * shape_.taps) {
      for (Index i = pair; i < pair + shape_.taps; ++i)
        risky += could_saturate(filter[i] - zero, filter[i + shape_.taps] - zero) ? 1 : 0;
    }
  }
  const double per_vector = 4.0 * in_pairs->tile.lanes * risky / std::ssize(bytes_);
  constexpr double break_even = 0.35;
  return per_vector < break_even ? Packing::i8_pairs : Packing::s16;
}

bool IntegerFilters::suits_winograd(Index tile_size) const {
  return std::max(most_, -least_) <= largest_weight(tile_size) &&
         std::int64_t{255} * heaviest_ <= largest_sum(tile_size);
}

/// Tap t of the panel's input i is at depth t * tap_size + i.
template <std::size_t Group, typename T>
void IntegerFilters::scatter(const Panel& panel, Index tap_size, Index width, T* packed) const {
  const Index group_inputs = shape_.inputs / shape_.groups;
  const Index taps = shape_.taps;
  for (Index output = panel.outputs.begin; output < panel.outputs.end; ++output) {
    const Index column = output - panel.outputs.begin;
    const Index first =
        output / (shape_.outputs / shape_.groups) * group_inputs - panel.inputs.begin;
    const std::uint8_t* filter = &bytes_[output * shape_.filter_size()];
    const int zero = zeros_[output];
    for (Index tap = 0; tap < taps; ++tap) {
      for (Index input = 0; input < group_inputs; ++input) {
        const std::size_t depth = tap * tap_size + first + input;
        const Index position =
            Group == 2 ? word_position(column, depth % Group) : column * Group + depth % Group;
        packed[depth / Group * Group * width + position] =
            static_cast<T>(filter[input * taps + tap] - zero);
      }
    }
  }
}

PackedIntegers IntegerFilters::pack(Index tile_size, int input_zero, const Machine& machine,
                                    WeightStore& store) const {
  const Packing packing = tile_size == 0 ? direct_packing_ : Packing::s16;
  PackedIntegers packed{find_int8_gemm_kernel(machine.cpu.isa, packing)};
  const RegisterTile& tile = packed.kernel->tile;
  std::vector<std::int16_t> untransformed;
  for (const Panel& panel : lay_out_panels(shape_, tile)) {
    const Index width = panel.vectors * tile.lanes;
    const Index inputs = panel.inputs.size();
    const Index depth = tile_size == 0 ? elements_for(shape_.taps * inputs, packing)
                                       : Tiling(tile_size, {}).points() * divide_up(inputs, 2);
    auto* weights = store.allocate<std::int32_t>(depth * width);
    if (tile_size != 0) {
      const Index tap_size = round_up(inputs, 2);
      untransformed.assign(shape_.taps * tap_size * width, 0);
      scatter<2>(panel, tap_size, width, untransformed.data());
      transform_filters(machine.cpu.isa, tile_size, untransformed.data(), tap_size * width,
                        reinterpret_cast<std::int16_t*>(weights));
    } else if (packing == Packing::s16) {
      scatter<2>(panel, inputs, width, reinterpret_cast<std::int16_t*>(weights));
    } else if (packing == Packing::i8_matrix) {
      scatter<8>(panel, inputs, width, reinterpret_cast<std::int8_t*>(weights));
    } else {
      scatter<4>(panel, inputs, width, reinterpret_cast<std::int8_t*>(weights));
    }
    packed.remainders.emplace_back();
    if (packing == Packing::i8_pairs)
      packed.remainders.back() = take_remainders(weights, depth, panel.vectors, tile.lanes, store);
    packed.panels.push_back({panel.outputs, panel.inputs, panel.vectors, weights});
  }

  auto* offsets = store.allocate<std::int32_t>(machine.padded(shape_.outputs));
  const int zero = input_zero - (packing == Packing::i8 ? dot_product_offset : 0);
  std::ranges::transform(sums_, offsets, [&](int sum) { return -zero * sum; });
  packed.offsets = offsets;
  return packed;
}

const std::int8_t* IntegerFilters::pack_taps(WeightStore& store) const {
  auto* packed = store.allocate<std::int8_t>(std::ssize(bytes_) + overrun_bytes);
  for (Index c = 0; c < shape_.outputs; ++c) {
    for (Index tap = 0; tap < shape_.taps; ++tap)
      packed[tap * shape_.outputs + c] =
          static_cast<std::int8_t>(bytes_[c * shape_.taps + tap] - zeros_[c]);
  }
  return packed;
}

std::vector<float> IntegerFilters::centred() const {
  std::vector<float> weights(bytes_.size());
  for (Index i = 0; i < std::ssize(bytes_); ++i)
    weights[i] = bytes_[i] - zeros_[i / shape_.filter_size()];
  return weights;
}

}  // namespace ferry::cpu
