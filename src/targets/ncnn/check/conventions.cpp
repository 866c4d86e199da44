#include "targets/ncnn/check/conventions.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "data/interface.h"

namespace ferry::verification {
namespace {

bool mentions(std::string name, std::string_view word) {
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return name.find(word) != std::string::npos;
}

/// The axis that is named as the batch, or else the first, unless that is named as a length.
std::optional<std::size_t> dynamic_batch_axis(const TensorInfo& input) {
  const std::vector<std::string>& names = input.axis_names;
  if (!input.shape || input.shape->empty()) return std::nullopt;
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    if ((*input.shape)[axis] < 0 && mentions(names[axis], "batch")) return axis;
  }
  constexpr std::array lengths = {"seq",   "len",   "time",   "token",
                                  "frame", "point", "height", "width"};
  const bool is_length =
      std::ranges::any_of(lengths, [&](const char* word) { return mentions(names[0], word); });
  return names.size() > 1 && input.shape->front() < 0 && !is_length ? std::optional(0)
                                                                    : std::nullopt;
}

}  // namespace

ir::Dims ncnn_dims(const ir::Dims& shape) {
  if (shape.empty()) return {1};
  ir::Dims dims(shape.begin() + (shape.size() > 1 && shape[0] == 1 ? 1 : 0), shape.end());
  for (; dims.size() > 4; dims.erase(dims.begin())) dims[1] = dims[0] * dims[1];
  return dims;
}

InputShapes single_batch(const ir::Module& module) {
  InputShapes shapes;
  for (const TensorInfo& input : header_of(module, "").inputs) {
    const auto axis = dynamic_batch_axis(input);
    if (axis) (shapes[input.name] = Shape(input.axis_names.size(), -1))[*axis] = 1;
  }
  return shapes;
}

std::string NcnnNames::claim(std::string_view wanted) {
  constexpr std::size_t longest = 255, room_for_suffix = 12;
  std::string name;
  for (const char letter : wanted) {
    if (letter > ' ' && letter <= '~') {
      name += letter;
    } else if (!name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.empty() || (name == "_" && wanted != "_")) name = "blob";
  name.resize(std::min(name.size(), longest));
  const std::string stem = name.substr(0, longest - room_for_suffix);
  for (int& count = repeats_[name]; count++ > 0;) {
    name = stem + "_" + std::to_string(count);
    if (repeats_.emplace(name, 1).second) break;
  }
  return name;
}

}  // namespace ferry::verification
