#pragma once

#include <cstddef>
#include <vector>

#include "passes/common/layer.h"
#include "passes/common/matrix.h"

namespace ferry::passes {

/// The covariance of a layer's input patches. Its size does not depend on the number of patches.
class Covariance {
 public:
  /// A run of one group's terms. A very deep layer has several, taken to be uncorrelated.
  struct Block {
    std::size_t group;
    std::size_t first;
    Matrix products;  ///< The sums of x[i] * x[j], for i <= j.
  };

  explicit Covariance(const Layer& layer);

  static std::size_t bytes_for(const Layer& layer);
  /// More patches than this cost time and gain nothing.
  static std::size_t enough_patches(const Layer& layer);

  void add(const Matrix& patches, const Multiplier& multiplier);
  /// Call it after the last `add`.
  void finish(const Multiplier& multiplier);

  const std::vector<Block>& blocks() const { return blocks_; }
  const std::vector<float>& sums() const { return sums_; }  ///< Of each term of each group.
  std::size_t patch_count() const { return patch_count_; }

 private:
  std::size_t depth_;
  std::vector<Block> blocks_;
  std::vector<float> sums_;
  std::size_t patch_count_ = 0;
  Matrix waiting_;  // Buffered patches: one large GEMM is faster than many small ones.
};

}  // namespace ferry::passes
