#include "cpu/layers/window.h"

#include "ferry/error.h"

namespace ferry::cpu {
namespace {

/// Keeps all arithmetic on windows far from overflow.
constexpr std::int64_t largest_attribute = 1 << 16;

bool valid(std::span<const std::int64_t> values, std::size_t count, std::int64_t least) {
  return values.size() == count && std::ranges::all_of(values, [&](std::int64_t value) {
           return value >= least && value <= largest_attribute;
         });
}

}  // namespace

OrDeclined<WindowRule> WindowRule::read(const ir::Node& node,
                                        std::span<const std::int64_t> kernel) {
  const std::size_t axes = kernel.size();
  const auto strides = node.get_ints("strides", ir::Ints(axes, 1));
  const auto dilations = node.get_ints("dilations", ir::Ints(axes, 1));
  const auto pads = node.get_ints("pads", ir::Ints(2 * axes, 0));
  if (axes < 1 || axes > 2) return Declined{"its window has " + std::to_string(axes) + " axes"};
  if (!valid(kernel, axes, 1) || !valid(strides, axes, 1) || !valid(dilations, axes, 1) ||
      !valid(pads, 2 * axes, 0)) {
    return Declined{"its kernel, strides, dilations or pads are out of range"};
  }

  WindowRule rule;
  const auto axis = [&](std::size_t i) {
    return Axis{kernel[i], strides[i], dilations[i], pads[i], pads[axes + i]};
  };
  rule.window_ = {axes == 2 ? axis(0) : Axis{}, axis(axes - 1)};
  rule.ceil_mode_ = node.get_int("ceil_mode", 0) != 0;
  rule.is_pool_ = node.op().ends_with("Pool");

  const auto auto_pad = node.get_string("auto_pad", "NOTSET");
  if (auto_pad == "NOTSET" || auto_pad.empty()) return rule;
  const bool has_pads = std::ranges::any_of(pads, [](std::int64_t size) { return size != 0; });
  if (has_pads || rule.ceil_mode_) return Declined{"it has auto_pad beside pads or ceil_mode"};
  if (auto_pad == "VALID") return rule;
  if (auto_pad != "SAME_UPPER" && auto_pad != "SAME_LOWER") {
    return Declined{"its auto_pad is " + auto_pad};
  }
  for (const Axis& each : {rule.window_.y, rule.window_.x}) {
    // A stride past the kernel can call for negative padding. For a kernel of 1 and a stride of 2
    // that only drops the last pixel, which no window reads.
    const bool harmless = each.stride <= each.kernel + (auto_pad == "SAME_UPPER" ? 1 : 0);
    if (each.dilation != 1 || !harmless) {
      return Declined{"it has SAME padding with a dilation, or with a stride past its kernel"};
    }
  }
  rule.padding_ = auto_pad == "SAME_UPPER" ? Padding::same_upper : Padding::same_lower;
  return rule;
}

Axis WindowRule::pad(Axis axis, Index size) const {
  if (padding_ == Padding::stated) return axis;
  const Index covered = (divide_up(size, axis.stride) - 1) * axis.stride + axis.extent();
  const Index total = std::max<Index>(covered - size, 0);
  axis.pad_begin = (total + (padding_ == Padding::same_lower ? 1 : 0)) / 2;
  axis.pad_end = total - axis.pad_begin;
  return axis;
}

Window WindowRule::window_for(const Dims& input) const {
  return {pad(window_.y, input.h), pad(window_.x, input.w)};
}

Index WindowRule::output_size(const Axis& axis, Index size) const {
  const Index room = size + axis.pad_begin + axis.pad_end - axis.extent();
  // ONNX Runtime rounds towards zero, so it pools an input that falls short by less than a stride.
  const Index slack = ceil_mode_ || (is_pool_ && room < 0) ? axis.stride - 1 : 0;
  if (size == 0 || room + slack < 0) {
    throw Error("an input of size " + std::to_string(size) + " is too small for a window of " +
                std::to_string(axis.extent()) + "; give the model a larger input");
  }
  const Index last = (room + slack) / axis.stride;
  // Rounding up must not add a window that starts past the input.
  return ceil_mode_ && axis.source(last, 0) >= size ? last : last + 1;
}

Dims WindowRule::output_dims(const Dims& input, Index channels) const {
  const Window window = window_for(input);
  return {input.n, output_size(window.y, input.h), output_size(window.x, input.w), channels};
}

}  // namespace ferry::cpu
