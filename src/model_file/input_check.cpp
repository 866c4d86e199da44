#include "model_file/input_check.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/tensor.h"

namespace ferry {
namespace {

Shape with_batch_axis(Shape shape) {
  shape.insert(shape.begin(), 1);
  return shape;
}

/// Recognizes the usual mistakes.
std::string fix_for_shape(const TensorInfo& input, const Shape& given) {
  if (fits(input, with_batch_axis(given))) return "add a batch axis in front";
  const Shape s = given.size() == 3 ? with_batch_axis(given) : given;
  if (s.size() == 4) {
    const std::string_view also = given.size() == 3 ? "add a batch axis and " : "";
    if (fits(input, {s[0], s[3], s[1], s[2]})) return fmt::format("{}transpose to NCHW", also);
    if (fits(input, {s[0], s[2], s[3], s[1]})) return fmt::format("{}transpose to NHWC", also);
  }
  if (input.shape->size() != given.size()) {
    return fmt::format("give it {} axes", input.shape->size());
  }
  return "give it that shape, or export the model with dynamic axes";
}

void check_input(const ModelHeader& header, const TensorInfo& input, const Tensor& tensor) {
  std::vector<std::string> fixes;
  if (tensor.type() != input.type) {
    fixes.push_back(fmt::format("convert it to {}", to_string(input.type)));
  }
  if (!fits(input, tensor.shape())) fixes.push_back(fix_for_shape(input, tensor.shape()));
  if (fixes.empty()) return;
  const bool holds_pixels = tensor.type() == ElementType::uint8 && tensor.shape().size() >= 3 &&
                            header.inputs.size() == 1 && header.metadata.contains("ferry.recipe");
  refuse("input \"{}\" takes {}, got {}; {}{}", input.name, describe(input), describe(tensor),
         holds_pixels ? "pass images, or " : "", fmt::join(fixes, ", and "));
}

}  // namespace

bool has_dynamic_axis(const TensorInfo& input) {
  return !input.shape || std::ranges::count(*input.shape, -1) > 0;
}

bool fits(const TensorInfo& input, const Shape& shape) {
  return !input.shape || std::ranges::equal(*input.shape, shape, [](auto wanted, auto given) {
    return wanted < 0 || wanted == given;
  });
}

std::string describe(const std::vector<TensorInfo>& infos) {
  constexpr std::size_t most_shown = 12;
  std::vector<std::string> parts;
  for (const TensorInfo& info : std::span(infos).first(std::min(infos.size(), most_shown))) {
    parts.push_back(fmt::format("\"{}\" {}", info.name, describe(info)));
  }
  if (infos.size() > most_shown) parts.push_back(fmt::format("{} more", infos.size() - most_shown));
  return parts.empty() ? "nothing" : fmt::to_string(fmt::join(parts, ", "));
}

const TensorInfo& input_named(const ModelHeader& header, const std::string& name) {
  for (const auto* inputs : {&header.inputs, &header.optional_inputs}) {
    const auto found = std::ranges::find(*inputs, name, &TensorInfo::name);
    if (found != inputs->end()) return *found;
  }
  refuse("has no input \"{}\"; it takes {}", name, describe(header.inputs));
}

void check_inputs(const ModelHeader& header, const Tensors& inputs) {
  for (const auto& [name, tensor] : inputs) check_input(header, input_named(header, name), tensor);
  for (const TensorInfo& input : header.inputs) {
    if (!inputs.contains(input.name)) {
      refuse("input \"{}\" was not given; the model takes {}", input.name, describe(header.inputs));
    }
  }
}

}  // namespace ferry
