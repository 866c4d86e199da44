#include "data/values.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <random>
#include <unordered_set>

#include "base/elements.h"
#include "base/tensor.h"
#include "data/convert.h"
#include "ir/tensors.h"

namespace ferry::verification {
namespace {

using ir::Node;
using ir::Value;

bool only_moves_elements(const ir::Use& use) {
  static constexpr auto ops = std::to_array<std::string_view>(
      {"Cast", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze",
       "Tile", "Transpose", "Unsqueeze"});
  return use.node->is("Concat") ||
         (use.index == 0 && use.node->is_standard() && std::ranges::count(ops, use.node->op()) > 0);
}

/// The length of the shortest axis that the input's elements index, or 0 if none is known.
std::int64_t table_size(const Value& input) {
  std::int64_t least = 0;
  std::unordered_set<const Value*> seen;
  for (std::vector<const Value*> pending = {&input}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || !seen.insert(value).second) continue;
    for (const ir::Use& use : value->uses()) {
      const Node& node = *use.node;
      if (only_moves_elements(use)) {
        pending.insert(pending.end(), node.outputs().begin(), node.outputs().end());
      } else if (use.index == 1 && (node.is("Gather") || node.is("GatherElements"))) {
        const Node* dequantize = node.input(0)->produced_by("DequantizeLinear");
        const Value* table = (dequantize ? *dequantize : node).input(0);
        const std::int64_t size = table->dim(node.get_int("axis", 0)).number().value_or(0);
        if (size > 0) least = least == 0 ? size : std::min(least, size);
      }
    }
  }
  return least;
}

bool is_named(const TensorInfo& input, std::string_view word) {
  const auto same = [](unsigned char a, char b) { return std::tolower(a) == b; };
  return !std::ranges::search(input.name, word, same).empty();
}

/// Rows of ones. Every other row ends in padding.
void fill_mask(std::vector<double>& numbers, const Shape& shape, unsigned seed) {
  const std::size_t length = shape.empty() ? 1 : shape.back();
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const bool is_padded = (i / length + seed) % 2 == 1;
    numbers[i] = is_padded && i % length >= length - length / 3 ? 0 : 1;
  }
}

void make_positive(std::vector<double>& numbers) {
  for (double& number : numbers) number = 0.625 + 0.375 * std::tanh(number);
}

/// Plain normal numbers seldom leave a whole window negative, where zero padding would show, and
/// never reach a Clip at 6. So in turn a sample has one half negative, or is large.
void skew(std::vector<double>& numbers, unsigned seed) {
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const bool is_early = 2 * i < numbers.size();
    if (seed % 4 == (is_early ? 1 : 3)) numbers[i] = -std::abs(numbers[i]);
    if (seed % 4 == 2) numbers[i] *= 5;
  }
}

/// The length of the first input that is a sequence of some kind.
std::int64_t sequence_length(const ModelHeader& header, const InputShapes& shapes) {
  for (const TensorInfo& input : header.inputs) {
    const Shape& shape = shapes.at(input.name);
    if (shape.size() >= 2) return *std::min_element(shape.begin() + 1, shape.end());
  }
  return 1;
}

}  // namespace

ValueMaker::ValueMaker(const ir::Module& module) {
  for (const Value* input : module.graph().required_inputs()) {
    if (input->type() && ir::is_integer(*input->type())) {
      table_sizes_[input->name()] = table_size(*input);
    }
  }
}

Tensors ValueMaker::make(const ModelHeader& header, const InputShapes& shapes, Style style,
                         unsigned seed) const {
  constexpr std::array integers = {Integers::by_name, Integers::ones, Integers::zeros};
  Tensors inputs = generate_inputs(header, shapes, integers.at(static_cast<int>(style)), seed);
  std::mt19937 random(seed);
  for (const TensorInfo& input : header.inputs) {
    const bool is_float = ir::is_float(input.type);
    if (!is_plain(input.type) || (style != Style::varied && !is_float)) continue;
    Tensor& tensor = inputs.at(input.name);
    std::vector<double> numbers = to_doubles(tensor);
    const auto draw = [&](std::int64_t least, std::int64_t count) {
      for (double& number : numbers) number = static_cast<double>(least + random() % count);
    };
    const auto table = table_sizes_.find(input.name);
    const int bits = std::min(bits_per_element(input.type), 32);

    if (is_named(input, "mask")) {
      fill_mask(numbers, tensor.shape(), seed);
    } else if (is_float && (style != Style::varied || is_named(input, "scale"))) {
      make_positive(numbers);
    } else if (numbers.size() == 1 && (is_float || input.type == ElementType::boolean)) {
      // A lone number may choose a branch, so the samples take turns.
      numbers[0] = is_float ? std::copysign(numbers[0], seed % 2 == 0 ? 1 : -1) : seed % 2 == 0;
    } else if (input.type == ElementType::boolean) {
      draw(0, 2);
    } else if (is_float) {
      skew(numbers, seed);
    } else if (is_named(input, "position")) {
      continue;
    } else if (table != table_sizes_.end() && table->second > 0) {
      draw(0, std::min(table->second, std::int64_t{1} << (bits - 1)));
    } else if (bits >= 32 && is_named(input, "len")) {
      draw(sequence_length(header, shapes), 1);
    } else if (std::ranges::count(numbers, 1.0) == std::ssize(numbers)) {
      draw(1, 3);  // Small enough for a size or a count, and never a divisor of 0.
    }
    tensor = from_doubles(input.type, tensor.shape(), numbers);
  }
  return inputs;
}

}  // namespace ferry::verification
