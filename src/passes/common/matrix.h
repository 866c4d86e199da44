// The little linear algebra that rounding and refitting need. Large products run on ONNX Runtime,
// whose kernels suit the CPU at hand.
#pragma once

#include <cstddef>
#include <vector>

#include "analysis/run.h"

namespace ferry::passes {

/// Row-major, and zero to begin with.
class Matrix {
 public:
  Matrix(std::size_t rows, std::size_t columns) : columns_(columns), numbers_(rows * columns) {}

  std::size_t rows() const { return numbers_.size() / columns_; }
  std::size_t columns() const { return columns_; }
  float* operator[](std::size_t row) { return numbers_.data() + row * columns_; }
  const float* operator[](std::size_t row) const { return numbers_.data() + row * columns_; }

  Matrix block(std::size_t row, std::size_t rows, std::size_t column, std::size_t columns) const;
  Matrix transposed() const;
  void append(const Matrix& below);

 private:
  std::size_t columns_;  // Never 0.
  std::vector<float> numbers_;
};

/// to += factor * from
void add_scaled(float* to, const float* from, float factor, std::size_t count);

/// Any number of threads may use it at once.
class Multiplier {
 public:
  Multiplier();

  /// Adds factor * transpose(a) * b to the block of `to` that starts at `row` and `column`.
  void add_product(Matrix& to, std::size_t row, std::size_t column, float factor, const Matrix& a,
                   const Matrix& b) const;

  /// Turns the upper triangle of a symmetric matrix into that of R, where transpose(R) * R is the
  /// matrix. False if it is not positive definite.
  bool factor(Matrix& matrix) const;

  /// Turns `sides` into X, where transpose(R) * R * X is `sides` and R is what `factor` left.
  void solve(const Matrix& factored, Matrix& sides) const;

 private:
  analysis::Session session_;
};

}  // namespace ferry::passes
