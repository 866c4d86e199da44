#include "data/sizes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <sstream>

#include "ir/tensors.h"

namespace ferry::verification {
namespace {

using NamedSizes = std::map<std::string, std::int64_t>;

constexpr std::size_t most_lone_variations = 8;

/// The value of a sum of products, such as "2*frames + 1", if all its names have sizes.
std::optional<std::int64_t> evaluate(const std::string& formula, const NamedSizes& sizes) {
  constexpr double largest = 1e9;
  double sum = 0;
  std::istringstream terms(formula);
  for (std::string term; std::getline(terms, term, '+');) {
    double product = 1;
    std::istringstream factors(term);
    for (std::string word; std::getline(factors, word, '*');) {
      std::erase(word, ' ');
      const char* end = word.data() + word.size();
      std::int64_t number = -1;
      if (sizes.contains(word)) {
        number = sizes.at(word);
      } else if (std::from_chars(word.data(), end, number).ptr != end || number < 0) {
        return std::nullopt;
      }
      product *= static_cast<double>(number);
    }
    sum += product;
  }
  return sum < largest ? std::optional(static_cast<std::int64_t>(sum)) : std::nullopt;
}

/// The formula by which an axis follows from the `others`, or "".
std::string formula_for(const std::string& name, const NamedSizes& others) {
  if (name.find_first_of("+*") != std::string::npos) return evaluate(name, others) ? name : "";
  // A decoder's mask covers the tokens in its cache and the new ones.
  if (name != "total_sequence_length") return "";
  const std::string sum = "past_sequence_length+sequence_length";
  return evaluate(sum, others) ? sum : "";
}

}  // namespace

DynamicAxes::DynamicAxes(const std::vector<TensorInfo>& inputs, const InputShapes& pinned)
    : inputs_(inputs) {
  NamedSizes plain_names;
  std::vector<Axis> found;
  for (TensorInfo& input : inputs_) {
    Shape& shape = *input.shape;
    input.axis_names.resize(shape.size());
    const bool is_image = shape.size() == 4 && input.type != ElementType::int64 &&
                          (shape[1] <= 4 || (shape[3] > 0 && shape[3] <= 4));
    const bool is_channels_last = is_image && shape[1] < 0 && shape[3] > 0 && shape[3] <= 4;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] >= 0) continue;
      std::string& name = input.axis_names[i];
      if (name.empty()) name = fmt::format("axis {}", i);
      if (pinned.contains(input.name)) shape[i] = pinned.at(input.name)[i];
      if (shape[i] >= 0) pinned_names_[name] = shape[i];
      if (name.find_first_of("+*") == std::string::npos) plain_names[name] = 1;
      const Role image_role = i == 1 && !is_channels_last ? Role::channels : Role::side;
      found.push_back({name, i == 0 ? Role::batch : is_image ? image_role : Role::length});
    }
  }
  NamedSizes taken = pinned_names_;
  for (const Axis& axis : found) {
    if (!taken.emplace(axis.name, 0).second) continue;
    const std::string formula = formula_for(axis.name, plain_names);
    if (formula.empty()) {
      axes_.push_back(axis);
    } else {
      formulas_[axis.name] = formula;
    }
  }
}

std::vector<DynamicAxes::Sizes> DynamicAxes::guesses(std::int64_t image_side) const {
  struct Guess {
    std::int64_t batch, channels, side, length;
    bool tells_apart = false;
  };
  const std::vector<Guess> table = {
      {1, 3, 64, 5, true}, {1, 3, image_side > 0 ? image_side : 64, 8},
      {1, 3, 224, 32},     {1, 1, 256, 128},
      {4, 4, 4, 4},        {1, 1, 1, 1},
      {24, 24, 24, 24},    {1, 3, 640, 960},
      {1, 3, 384, 16000},
  };
  std::vector<Sizes> result;
  for (const Guess& guess : table) {
    Sizes sizes;
    std::int64_t sides = 0;
    std::int64_t lengths = 0;
    const std::int64_t apart = guess.tells_apart ? 1 : 0;
    for (const Axis& axis : axes_) {
      switch (axis.role) {
        case Role::batch: sizes.push_back(guess.batch); break;
        case Role::channels: sizes.push_back(guess.channels); break;
        case Role::side: sizes.push_back(guess.side + apart * 32 * (sides++ % 2)); break;
        case Role::length: sizes.push_back(guess.length + apart * 2 * (lengths++ % 8)); break;
      }
    }
    if (std::ranges::count(result, sizes) == 0) result.push_back(sizes);
  }
  return result;
}

std::vector<DynamicAxes::Sizes> DynamicAxes::variations(const Sizes& accepted) const {
  const auto changed = [&](auto new_size) {
    Sizes sizes = accepted;
    for (std::size_t i = 0; i < sizes.size(); ++i) sizes[i] = new_size(i, axes_[i].role, sizes[i]);
    return sizes;
  };
  std::vector<Sizes> result;
  for (const bool keeps_channels : {false, true}) {
    // Odd sides and even lengths first: a wrong rounding shows only at one kind of size.
    result.push_back(changed([&](std::size_t, Role role, std::int64_t size) {
      if (role == Role::channels) return keeps_channels ? size : size + 1;
      return size + (role == Role::batch ? 1 : role == Role::side ? 3 : 7);
    }));
  }
  result.push_back(changed([](std::size_t, Role role, std::int64_t size) {
    return role == Role::channels ? size : role == Role::side && size >= 32 ? size + 32 : 2 * size;
  }));
  for (const Role only : {Role::batch, Role::side, Role::length}) {
    result.push_back(changed(
        [&](std::size_t, Role role, std::int64_t size) { return role == only ? 2 * size : size; }));
  }
  for (std::size_t only = 0; only < std::min(count(), most_lone_variations); ++only) {
    result.push_back(changed(
        [&](std::size_t axis, Role, std::int64_t size) { return axis == only ? 2 * size : size; }));
  }
  return result;
}

InputShapes DynamicAxes::shapes(const Sizes& sizes) const {
  NamedSizes named = pinned_names_;
  for (std::size_t i = 0; i < count(); ++i) named[axes_[i].name] = sizes[i];
  for (const auto& [name, formula] : formulas_) named[name] = evaluate(formula, named).value_or(1);
  InputShapes result;
  for (const TensorInfo& input : inputs_) {
    Shape& shape = result[input.name] = *input.shape;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] < 0) shape[i] = named.at(input.axis_names[i]);
    }
  }
  return result;
}

}  // namespace ferry::verification
