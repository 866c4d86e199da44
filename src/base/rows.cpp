#include "base/rows.h"

#include <algorithm>

namespace ferry {

std::size_t count_rows(const Tensors& tensors) {
  std::int64_t rows = 0;
  for (const auto& [name, tensor] : tensors) {
    const std::int64_t own = tensor.shape().empty() ? 0 : tensor.shape()[0];
    // An empty tensor can claim any number of rows at no cost to its sender.
    if (own == 0 || tensor.size() == 0 || (rows != 0 && own != rows)) return 0;
    rows = own;
  }
  return static_cast<std::size_t>(rows);
}

bool can_join(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.type() == other.second.type() &&
           std::ranges::equal(std::span(one.second.shape()).subspan(1),
                              std::span(other.second.shape()).subspan(1));
  });
}

Tensors join_rows(std::span<const Tensors> parts) {
  Tensors joined;
  for (const auto& [name, first] : parts.front()) {
    Shape shape = first.shape();
    shape[0] = 0;
    for (const Tensors& part : parts) shape[0] += part.at(name).shape()[0];
    Tensor& whole = joined[name] = Tensor(first.type(), shape);
    auto* end = static_cast<char*>(whole.data());
    for (const Tensors& part : parts) {
      const Tensor& piece = part.at(name);
      end = std::copy_n(static_cast<const char*>(piece.data()), piece.byte_size(), end);
    }
  }
  return joined;
}

Tensors slice_rows(const Tensors& tensors, std::size_t first, std::size_t count) {
  Tensors slices;
  for (const auto& [name, tensor] : tensors) {
    Shape shape = tensor.shape();
    const std::size_t row_bytes = tensor.byte_size() / shape[0];
    shape[0] = static_cast<std::int64_t>(count);
    slices[name] = Tensor::view(tensor.type(), shape,
                                static_cast<const char*>(tensor.data()) + first * row_bytes,
                                std::make_shared<Tensor>(tensor));
  }
  return slices;
}

std::optional<Tensors> run_in_pieces(const Tensors& inputs, std::size_t most_rows,
                                     const std::function<Tensors(const Tensors&)>& run) {
  const std::size_t rows = most_rows == 0 ? 0 : count_rows(inputs);
  if (rows <= most_rows) return run(inputs);
  std::vector<Tensors> pieces;
  for (std::size_t first = 0; first < rows; first += most_rows) {
    const std::size_t count = std::min(most_rows, rows - first);
    const Tensors outputs = run(slice_rows(inputs, first, count));
    if (count_rows(outputs) != count || (!pieces.empty() && !can_join(pieces[0], outputs))) {
      return std::nullopt;
    }
    // A copy, since a slice would keep the whole of somebody else's batch alive.
    pieces.push_back(join_rows({&outputs, 1}));
  }
  return join_rows(pieces);
}

}  // namespace ferry
