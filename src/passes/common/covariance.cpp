#include "passes/common/covariance.h"

#include <algorithm>

namespace ferry::passes {
namespace {

constexpr std::size_t largest_block = 4608;  // A 3x3 window of 512 channels: 85 MB.
constexpr std::size_t patches_at_once = 256;
constexpr std::size_t strip_rows = 256;

std::size_t block_size(const Layer& layer) {
  const std::size_t blocks = (layer.depth + largest_block - 1) / largest_block;
  const std::size_t pair = 2 * layer.taps;  // Rounding bounds two neighbouring inputs together.
  return std::min(layer.depth, ((layer.depth + blocks - 1) / blocks + pair - 1) / pair * pair);
}

}  // namespace

Covariance::Covariance(const Layer& layer)
    : depth_(layer.depth), sums_(layer.groups * layer.depth), waiting_(0, sums_.size()) {
  for (std::size_t group = 0; group < layer.groups; ++group) {
    for (std::size_t first = 0; first < depth_; first += block_size(layer)) {
      const std::size_t size = std::min(block_size(layer), depth_ - first);
      blocks_.push_back({group, first, Matrix(size, size)});
    }
  }
}

std::size_t Covariance::bytes_for(const Layer& layer) {
  return layer.groups * layer.depth * (block_size(layer) + 2 * patches_at_once) * sizeof(float);
}

std::size_t Covariance::enough_patches(const Layer& layer) {
  return std::clamp<std::size_t>(64 * layer.depth, 1024, 8192);
}

void Covariance::add(const Matrix& patches, const Multiplier& multiplier) {
  waiting_.append(patches);
  if (waiting_.rows() >= patches_at_once) finish(multiplier);
}

void Covariance::finish(const Multiplier& multiplier) {
  const std::size_t count = waiting_.rows();
  for (std::size_t i = 0; i < count; ++i) add_scaled(sums_.data(), waiting_[i], 1, sums_.size());
  for (Block& block : blocks_) {
    const std::size_t size = block.products.rows();
    for (std::size_t row = 0; row < size; row += strip_rows) {
      const std::size_t column = block.group * depth_ + block.first + row;
      multiplier.add_product(block.products, row, row, 1,
                             waiting_.block(0, count, column, std::min(strip_rows, size - row)),
                             waiting_.block(0, count, column, size - row));
    }
  }
  patch_count_ += count;
  waiting_ = Matrix(0, sums_.size());
}

}  // namespace ferry::passes
