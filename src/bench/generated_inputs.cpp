#include "bench/generated_inputs.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <random>
#include <sstream>

#include "base/error.h"
#include "base/packing.h"
#include "base/tensor.h"
#include "model_file/input_check.h"

namespace ferry {
namespace {

std::int64_t parse_size(const std::string& word, const std::string& argument) {
  if (word == "-1" || word == "?" ||
      (!word.empty() && (std::isalpha(static_cast<unsigned char>(word[0])) != 0 || word[0] == '_')))
    return -1;
  std::int64_t size = -1;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, size).ptr != end || size < 0) {
    refuse("--shape {}: \"{}\" is not a size; write it as in NAME:batch,3,224,224", argument, word);
  }
  return size;
}

/// Fills the dynamic axes of `shape` from `other`. False if the two disagree.
bool merge(Shape& shape, const Shape& other) {
  if (shape.size() != other.size()) return false;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] < 0) shape[i] = other[i];
    if (other[i] >= 0 && shape[i] != other[i]) return false;
  }
  return true;
}

std::int64_t usual_size(const TensorInfo& input, const Shape& shape, std::size_t axis) {
  const bool is_image = shape.size() == 4 && input.type != ElementType::int64;
  if (!is_image) return 128;
  const bool is_channels_last = shape[3] > 0 && shape[3] <= 4;
  return axis == 1 && !is_channels_last ? 3 : 224;
}

/// The value of an integer input's element, given its place along the last axis.
std::int64_t integer_for(const TensorInfo& input, std::int64_t place, std::mt19937& random) {
  const auto is_named = [&](std::string_view word) {
    return input.name.find(word) != std::string::npos;
  };
  if (is_named("mask")) return 1;
  if (is_named("type") || is_named("segment")) return 0;
  if (is_named("position")) return place;
  if (bits_per_element(input.type) <= 8) return static_cast<std::int64_t>(random() % 256);
  // Every real vocabulary has a hundred tokens, and 0 is often the padding.
  const bool holds_tokens = is_named("ids") || is_named("token") || is_named("text");
  return holds_tokens ? 1 + static_cast<std::int64_t>(random() % 99) : 1;
}

/// The bits of a number whose magnitude is between 1/8 and 2.
std::uint64_t half_precision_bits(int mantissa_bits, std::mt19937& random) {
  const unsigned bias = (1U << (14 - mantissa_bits)) - 1;
  const unsigned exponent = bias - random() % 4;
  return (random() & (0x8000 | ((1U << mantissa_bits) - 1))) | exponent << mantissa_bits;
}

Tensor generate(const TensorInfo& input, const Shape& shape, Integers integers,
                std::mt19937& random) {
  using enum ElementType;
  const ElementType type = input.type;
  const bool is_small_float = to_string(type).starts_with("float") && bits_per_element(type) <= 8;
  std::normal_distribution<double> normal;
  const auto next_bits = [&](std::size_t index) -> std::uint64_t {
    if (type == float32 || type == complex64) {
      return std::bit_cast<std::uint32_t>(static_cast<float>(normal(random)));
    }
    if (type == float64 || type == complex128) return std::bit_cast<std::uint64_t>(normal(random));
    if (type == float16 || type == bfloat16)
      return half_precision_bits(type == float16 ? 10 : 7, random);
    if (is_small_float) return random() % 64;  // Small, positive and finite in every format.
    if (integers != Integers::by_name || type == boolean)
      return integers == Integers::zeros ? 0 : 1;
    return integer_for(input, shape.empty() ? 0 : index % shape.back(), random);
  };

  const bool is_packed = bits_per_element(type) < 8;
  Tensor tensor(is_packed ? uint8 : type, shape);
  const bool is_pair = type == complex64 || type == complex128;
  const std::size_t width = bits_per_element(tensor.type()) / (is_pair ? 16 : 8);
  for (std::size_t i = 0, count = tensor.byte_size() / width; i < count; ++i) {
    const std::uint64_t bits = next_bits(i);
    std::memcpy(static_cast<std::uint8_t*>(tensor.data()) + i * width, &bits, width);
  }
  return is_packed ? pack_bytes(tensor, type) : tensor;
}

}  // namespace

InputShapes parse_shapes(const std::vector<std::string>& arguments, const ModelHeader& header) {
  InputShapes shapes;
  for (const std::string& argument : arguments) {
    const std::size_t colon = argument.rfind(':');
    if (colon == std::string::npos && header.inputs.size() != 1) {
      refuse("--shape {}: name the input, as in NAME:{}; {} takes {}", argument, argument,
             header.name, describe(header.inputs));
    }
    const std::string name =
        colon == std::string::npos ? header.inputs[0].name : argument.substr(0, colon);
    const TensorInfo input = about(header.name, [&] { return input_named(header, name); });
    Shape shape;
    std::istringstream words(argument.substr(colon + 1));
    for (std::string word; std::getline(words, word, ',');)
      shape.push_back(parse_size(word, argument));
    if (input.shape && !merge(shape, *input.shape)) {
      refuse("--shape {}: input \"{}\" of {} takes {}; only its dynamic axes can be chosen",
             argument, name, header.name, describe(input));
    }
    shapes[name] = shape;
  }
  return shapes;
}

InputShapes choose_shapes(const ModelHeader& header, const InputShapes& given, std::int64_t batch) {
  InputShapes shapes;
  std::map<std::string, std::int64_t> named_sizes;
  for (const TensorInfo& input : header.inputs) {
    if (!input.shape && !given.contains(input.name)) {
      refuse("{}: input \"{}\" declares no shape; give one with --shape {}:1,3,224,224",
             header.name, input.name, input.name);
    }
    const Shape& shape = shapes[input.name] =
        given.contains(input.name) ? given.at(input.name) : *input.shape;
    for (std::size_t axis = 0; axis < input.axis_names.size(); ++axis) {
      if (shape[axis] >= 0 && !input.axis_names[axis].empty())
        named_sizes[input.axis_names[axis]] = shape[axis];
    }
  }
  for (const TensorInfo& input : header.inputs) {
    Shape& shape = shapes[input.name];
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] >= 0) continue;
      shape[axis] = axis == 0 ? batch : usual_size(input, shape, axis);
      if (axis < input.axis_names.size() && !input.axis_names[axis].empty()) {
        shape[axis] = named_sizes.emplace(input.axis_names[axis], shape[axis]).first->second;
      }
    }
  }
  return shapes;
}

Tensors generate_inputs(const ModelHeader& header, const InputShapes& shapes, Integers integers,
                        unsigned seed) {
  std::mt19937 random(seed);
  Tensors inputs;
  for (const TensorInfo& input : header.inputs) {
    inputs[input.name] = generate(input, shapes.at(input.name), integers, random);
  }
  return inputs;
}

}  // namespace ferry
