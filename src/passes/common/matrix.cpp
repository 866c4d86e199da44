#include "passes/common/matrix.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "ir/builder.h"

namespace ferry::passes {
namespace {

/// A product with fewer multiplications takes less time than a call into ONNX Runtime.
constexpr std::size_t small_product = 1 << 16;
constexpr std::size_t panel_rows = 128;

/// y = transpose(a) * b, for any sizes.
ir::Module product_module() {
  using ir::Builder;
  ir::Module module;
  module.info.ir_version = 8;
  module.info.opsets = {{"", 13}};
  ir::Graph& graph = module.graph();
  ir::Node& gemm = Builder::add_node(graph, {.op = "Gemm"});
  Builder::link(gemm, graph, nullptr);
  Builder::add_attribute(gemm, {"transA", std::int64_t{1}});
  for (const char* name : {"a", "b"}) {
    ir::Value& input = Builder::add_value(graph, name);
    Builder::add_input(input);
    Builder::declare(input, {static_cast<int>(ElementType::float32)});
    Builder::set_input(gemm, gemm.inputs().size(), &input);
  }
  ir::Value& output = Builder::add_value(graph, "y");
  Builder::add_output(gemm, &output);
  Builder::add_output(output);
  return module;
}

Tensor view_of(const Matrix& matrix) {
  return Tensor::view(matrix[0], {static_cast<std::int64_t>(matrix.rows()),
                                  static_cast<std::int64_t>(matrix.columns())});
}

}  // namespace

Matrix Matrix::block(std::size_t row, std::size_t rows, std::size_t column,
                     std::size_t columns) const {
  Matrix part(0, columns);
  part.numbers_.reserve(rows * columns);
  for (std::size_t i = row; i < row + rows; ++i) {
    part.numbers_.insert(part.numbers_.end(), (*this)[i] + column, (*this)[i] + column + columns);
  }
  return part;
}

Matrix Matrix::transposed() const {
  const std::size_t height = rows();
  Matrix turned(columns_, height);
  for (std::size_t j = 0; j < columns_; ++j) {
    for (std::size_t i = 0; i < height; ++i) turned[j][i] = (*this)[i][j];
  }
  return turned;
}

void Matrix::append(const Matrix& below) {
  numbers_.insert(numbers_.end(), below.numbers_.begin(), below.numbers_.end());
}

void add_scaled(float* to, const float* from, float factor, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) to[i] += factor * from[i];
}

Multiplier::Multiplier() : session_(product_module(), {}, 1) {}

void Multiplier::add_product(Matrix& to, std::size_t row, std::size_t column, float factor,
                             const Matrix& a, const Matrix& b) const {
  const std::size_t terms = a.rows(), height = a.columns(), width = b.columns();
  if (terms * height * width < small_product) {
    for (std::size_t k = 0; k < terms; ++k) {
      for (std::size_t i = 0; i < height; ++i) {
        add_scaled(to[row + i] + column, b[k], factor * a[k][i], width);
      }
    }
    return;
  }
  const Tensor product = session_.run({{"a", view_of(a)}, {"b", view_of(b)}}).front();
  for (std::size_t i = 0; i < height; ++i) {
    add_scaled(to[row + i] + column, product.values<float>().data() + i * width, factor, width);
  }
}

// Blocked Cholesky, a panel of rows at a time, so that nearly all the work is GEMM.
bool Multiplier::factor(Matrix& matrix) const {
  const std::size_t size = matrix.rows();
  for (std::size_t first = 0; first < size; first += panel_rows) {
    const std::size_t count = std::min(panel_rows, size - first);
    add_product(matrix, first, first, -1, matrix.block(0, first, first, count),
                matrix.block(0, first, first, size - first));
    for (std::size_t i = first; i < first + count; ++i) {
      float* row = matrix[i];
      for (std::size_t above = first; above < i; ++above) {
        add_scaled(row + i, matrix[above] + i, -matrix[above][i], size - i);
      }
      if (!std::isnormal(row[i]) || row[i] < 0) return false;
      const float inverse = 1 / std::sqrt(row[i]);
      for (std::size_t j = i; j < size; ++j) row[j] *= inverse;
    }
  }
  return true;
}

// Forward substitution with transpose(R), then back substitution with R, also in panels.
void Multiplier::solve(const Matrix& factored, Matrix& sides) const {
  const std::size_t size = factored.rows(), width = sides.columns();
  const auto divide_row = [&](std::size_t i) {
    const float inverse = 1 / factored[i][i];
    for (float& number : std::span(sides[i], width)) number *= inverse;
  };
  for (std::size_t first = 0; first < size; first += panel_rows) {
    const std::size_t count = std::min(panel_rows, size - first);
    add_product(sides, first, 0, -1, factored.block(0, first, first, count),
                sides.block(0, first, 0, width));
    for (std::size_t i = first; i < first + count; ++i) {
      for (std::size_t k = first; k < i; ++k)
        add_scaled(sides[i], sides[k], -factored[k][i], width);
      divide_row(i);
    }
  }
  for (std::size_t end = size; end > 0;) {
    const std::size_t count = std::min(panel_rows, end), first = end - count;
    if (end < size) {
      add_product(sides, first, 0, -1, factored.block(first, count, end, size - end).transposed(),
                  sides.block(end, size - end, 0, width));
    }
    for (std::size_t i = end; i-- > first;) {
      for (std::size_t k = i + 1; k < end; ++k)
        add_scaled(sides[i], sides[k], -factored[i][k], width);
      divide_row(i);
    }
    end = first;
  }
}

}  // namespace ferry::passes
