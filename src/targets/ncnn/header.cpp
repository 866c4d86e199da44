#include "targets/ncnn/header.h"

#include <fmt/ranges.h>

#include <array>

#include "base/tensor.h"
#include "image/recipe.h"
#include "targets/ncnn/recipe_code.h"

namespace ferry::ncnn {
namespace {

bool is_letter_or_digit(char x) {
  return (x >= 'a' && x <= 'z') || (x >= 'A' && x <= 'Z') || (x >= '0' && x <= '9');
}

/// With a suffix, so that it is neither a keyword nor ncnn's own.
std::string namespace_for(std::string_view model_name) {
  std::string name;
  for (const char x : model_name) {
    if (is_letter_or_digit(x)) {
      name += x;
    } else if (!name.empty() && !name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.empty() || name[0] <= '9') name = "net_" + name;
  return name + (name.ends_with('_') ? "ncnn" : "_ncnn");
}

/// In octal where need be, which unlike hexadecimal cannot run on into the next character.
std::string literal(std::string_view text) {
  std::string quoted = "\"";
  for (const char x : text) {
    const bool is_plain = x >= ' ' && x <= '~' && x != '"' && x != '\\' && x != '?';
    quoted += is_plain ? std::string(1, x) : fmt::format("\\{:03o}", static_cast<unsigned char>(x));
  }
  return quoted + '"';
}

std::string literal(double number) { return fmt::format("{:#}f", static_cast<float>(number)); }

std::string blobs_text(std::string_view kind, const std::vector<ConvertReport::Blob>& blobs) {
  if (blobs.empty()) return "";
  std::string text =
      fmt::format("constexpr int {0}_count = {1};\nconstexpr const char* {0}_names[] = {{\n", kind,
                  blobs.size());
  for (const ConvertReport::Blob& blob : blobs) {
    text += fmt::format("    {},  // {}{}\n", literal(blob.name), describe(blob.shape),
                        blob.is_integer ? ", of 32-bit integers" : "");
  }
  return text + "};\n\n";
}

std::string labels_text(const std::vector<std::string>& labels) {
  if (labels.empty()) return "constexpr int label_count = 0;\n\n";
  std::string text = fmt::format(
      "constexpr int label_count = {};\nconstexpr const char* labels[] = {{  // In UTF-8.\n",
      labels.size());
  for (const std::string& label : labels) text += fmt::format("    {},\n", literal(label));
  return text + "};\n\n";
}

/// The constants that recipe_code.inc goes by.
std::string constants_text(const Recipe& recipe) {
  std::string text;
  const auto add = [&](std::string_view type, std::string_view name, const auto& value) {
    text += fmt::format("constexpr {} {} = {};\n", type, name, value);
  };
  const auto choose = [&](std::string_view type, std::string_view name, auto chosen) {
    text += fmt::format("enum class {} {{ {} }};\n", type, fmt::join(words_for(chosen), ", "));
    add(type, name, fmt::format("{}::{}", type, word_for(chosen)));
  };
  const auto triple = [](const std::array<double, 3>& x) {
    return fmt::format("{{{}, {}, {}}}", literal(x[0]), literal(x[1]), literal(x[2]));
  };
  const Recipe::Window window = recipe.window.value_or(Recipe::Window{});
  const auto resize = recipe.resize.value_or(Recipe::Resize{.rule = Recipe::Resize::Rule::keep});
  const Recipe::Crop crop = recipe.crop.value_or(Recipe::Crop{});
  const Recipe::Letterbox frame =
      recipe.letterbox.value_or(Recipe::Letterbox{crop.width, crop.height, 0});
  choose("Transparency", "transparency", recipe.decode.transparency);
  choose("Color", "color", recipe.color);
  text +=
      fmt::format("enum class Window {{ none, {} }};\n", fmt::join(words_for(window.rule), ", "));
  add("Window", "window",
      fmt::format("Window::{}", recipe.window ? word_for(window.rule) : "none"));
  choose("Anchor", "window_anchor", window.anchor);
  add("int", "window_width", window.width);
  add("int", "window_height", window.height);
  add("int", "window_x", window.x);
  add("int", "window_y", window.y);
  add("int", "window_fill", window.fill);
  add("bool", "window_rounds_to_even", window.rounding == Recipe::Crop::Rounding::even);
  choose("Rule", "rule", resize.rule);
  choose("Rounding", "rounding", resize.rounding);
  choose("Direction", "direction", resize.direction);
  add("int", "multiple", std::max(resize.multiple, 1));
  choose("MultipleRounding", "multiple_rounding", resize.multiple_rounding);
  choose("Filter", "filter", resize.filter);
  choose("Arithmetic", "arithmetic", resize.arithmetic);
  add("bool", "antialias", antialiases(resize));
  add("int", "short_side", resize.size);
  add("int", "longest_side", resize.max_size);
  add("int", "resize_width", resize.width);
  add("int", "resize_height", resize.height);
  add("int", "frame_width", frame.width);
  add("int", "frame_height", frame.height);
  add("int", "frame_stride", frame.stride);
  add("Anchor", "frame_anchor", fmt::format("Anchor::{}", word_for(frame.anchor)));
  add("int", "fill", frame.fill);
  add("bool", "crop_rounds_to_even", recipe.crop && crop.rounding == Recipe::Crop::Rounding::even);
  add("float", "divisor", literal(1 / recipe.scale));
  add("float", "mean[]", triple(recipe.mean));
  add("float", "deviation[]", triple(recipe.std));
  add("bool", "channels_last", recipe.layout == Recipe::Layout::nhwc);
  const bool is_signed = recipe.element_type == ElementType::int8;
  add("float", "least_level", is_signed ? -128 : 0);
  add("float", "most_level", is_signed ? 127 : recipe.element_type == ElementType::uint8 ? 255 : 0);
  return "namespace detail {\n\n" + text + "\n}  // namespace detail\n\n";
}

}  // namespace

std::string header_text(std::string_view model_name, const ConvertReport& report,
                        const std::optional<Recipe>& recipe,
                        const std::vector<std::string>& labels) {
  std::string text = fmt::format("{}, which will write it again.\n#pragma once\n\n", header_mark);
  if (recipe) {
    for (const char* name :
         {"algorithm", "cmath", "cstddef", "cstdint", "cstring", "utility", "vector"}) {
      text += fmt::format("#include <{}>\n", name);
    }
    text += "\n";
  }
  const std::string name = namespace_for(model_name);
  text += fmt::format("namespace {} {{\n\n// A shape ends in ncnn's h and w, and -1 is dynamic.\n",
                      name);
  text += blobs_text("input", report.inputs) + blobs_text("output", report.outputs);
  if (recipe) text += constants_text(*recipe) + std::string(recipe_code) + "\n";
  return text + labels_text(labels) + fmt::format("}}  // namespace {}\n", name);
}

}  // namespace ferry::ncnn
