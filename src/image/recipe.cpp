// The presets, and the rules that every recipe must keep.
#include "image/recipe.h"

#include <fmt/ranges.h>

#include <cmath>
#include <ranges>
#include <system_error>

#include "base/error.h"
#include "formats/unicode.h"
#include "image/labels.h"
#include "image/size_limits.h"
#include "os/paths.h"

namespace ferry {
namespace {

using Resize = Recipe::Resize;

std::optional<Recipe> preset(std::string_view name) {
  Recipe recipe;
  if (name == "yolo") {
    recipe.resize = {.rule = Resize::Rule::fit,
                     .width = 640,
                     .height = 640,
                     .antialias = false,
                     .arithmetic = Resize::Arithmetic::opencv};
    recipe.letterbox = {.width = 640, .height = 640};
    recipe.task = Recipe::Task::detect;
    return recipe;
  }
  recipe.mean = {0.485, 0.456, 0.406};
  recipe.std = {0.229, 0.224, 0.225};
  if (name == "imagenet") {
    recipe.resize = {.size = 256};
    recipe.crop = {.width = 224, .height = 224};
    return recipe;
  }
  if (name == "imagenet-stretch") {
    recipe.resize = {.rule = Resize::Rule::stretch, .width = 224, .height = 224};
    return recipe;
  }
  return std::nullopt;
}

void validate_range(std::string_view field, int value, int least, int most) {
  if (value < least || value > most) {
    refuse("the recipe's \"{}\" is {}; expected {} to {}", field, value, least, most);
  }
}

void validate_sides(const std::string& step, int width, int height) {
  validate_range(step + ".width", width, 1, longest_recipe_side);
  validate_range(step + ".height", height, 1, longest_recipe_side);
}

void validate_resize(const Resize& resize) {
  const int least_multiple = resize.rule == Resize::Rule::keep ? 1 : 0;
  validate_range("resize.multiple", resize.multiple, least_multiple, longest_recipe_side);
  if (resize.rule == Resize::Rule::stretch || resize.rule == Resize::Rule::fit) {
    validate_sides("resize", resize.width, resize.height);
  } else if (resize.rule == Resize::Rule::short_side) {
    validate_range("resize.size", resize.size, 1, longest_recipe_side);
    if (resize.max_size != 0) {
      validate_range("resize.max_size", resize.max_size, resize.size, longest_recipe_side);
    }
  }

  using enum Resize::Arithmetic;
  const bool is_torch = resize.arithmetic == torch || resize.arithmetic == torch_float;
  if (is_torch && resize.filter > Resize::Filter::bicubic) {
    refuse(
        "the recipe asks for the {} filter in {} arithmetic, which has only nearest, bilinear and "
        "bicubic; use one of those, or \"arithmetic\": \"pillow\"",
        word_for(resize.filter), word_for(resize.arithmetic));
  }
}

void validate_window(const Recipe::Window& window) {
  if (window.rule == Recipe::Window::Rule::size) {
    validate_sides("window", window.width, window.height);
  }
  validate_range("window.width", window.width, 0, longest_recipe_side);
  validate_range("window.height", window.height, 0, longest_recipe_side);
  validate_range("window.x", window.x, -longest_recipe_side, longest_recipe_side);
  validate_range("window.y", window.y, -longest_recipe_side, longest_recipe_side);
  validate_range("window.fill", window.fill, 0, 255);
}

void validate_letterbox(const Recipe::Letterbox& box) {
  validate_range("letterbox.stride", box.stride, 0, longest_recipe_side);
  if (box.stride == 0 || box.width != 0 || box.height != 0) {
    validate_sides("letterbox", box.width, box.height);
  }
  if (box.fill != Recipe::Letterbox::mean_fill) validate_range("letterbox.fill", box.fill, 0, 255);
}

/// The largest magnitude that an element type holds, or nothing if a recipe cannot ask for it.
std::optional<double> largest_value(ElementType type) {
  switch (type) {
    case ElementType::uint8: return 255;
    case ElementType::int8: return 127;
    case ElementType::float16: return 65504;
    case ElementType::bfloat16:
    case ElementType::float32:
    case ElementType::float64: return 1e38;
    default: return std::nullopt;
  }
}

void validate_values(const Recipe& recipe) {
  const ElementType type = recipe.element_type;
  const auto most = largest_value(type);
  if (!most) {
    refuse(
        "the recipe's \"element_type\" is {}; expected float32, float16, bfloat16, float64, uint8 "
        "or int8",
        to_string(type));
  }
  if (!(recipe.scale > 0))
    refuse("the recipe's \"scale\" is {}; expected more than 0", recipe.scale);
  const bool is_integer = type == ElementType::uint8 || type == ElementType::int8;
  const double least = type == ElementType::uint8 ? 0 : -*most - 1;
  for (int c = 0; c < channel_count(recipe); ++c) {
    if (!(recipe.std[c] > 0)) {
      refuse("the recipe's \"std\" has {}; expected more than 0, or 1 to divide by nothing",
             recipe.std[c]);
    }
    const double black = -recipe.mean[c] / recipe.std[c];
    const double white = (255 * recipe.scale - recipe.mean[c]) / recipe.std[c];
    const bool fits = std::round(black) >= least && std::round(white) <= *most;
    if (!fits || white - black < (is_integer ? 16 : 1e-30)) {
      refuse(
          "the recipe's scale, mean and std give values from {:g} to {:g}, which {} cannot hold; "
          "for plain pixels use \"scale\": 1 with no mean or std",
          black + 0.0, white, to_string(type));
    }
  }
}

}  // namespace

bool antialiases(const Resize& resize) {
  if (resize.arithmetic == Resize::Arithmetic::pillow) return true;
  return resize.arithmetic != Resize::Arithmetic::opencv && resize.antialias;
}

bool states_task(const Recipe& recipe) {
  return recipe.origin.names_task ||
         (recipe.task != Recipe::Task::classify && recipe.task != Recipe::Task::raw);
}

Meaning parse_meaning(std::string_view task, std::string_view head, std::string_view scores) {
  const auto listed = [](auto choice, std::size_t first) {
    return fmt::to_string(fmt::join(words_for(choice) | std::views::drop(first), ", "));
  };
  Meaning meaning;
  if (!task.empty() && !take_word(task, meaning.task.emplace())) {
    refuse("there is no task \"{}\"; expected one of {}", task, listed(Recipe::Task(), 0));
  }
  if (!scores.empty() && !take_word(scores, meaning.scores)) {
    refuse("the scores cannot be \"{}\"; expected one of {}", scores, listed(meaning.scores, 1));
  }
  for (const auto part : std::views::split(head, ',')) {
    const std::string_view word = trimmed({part.begin(), part.end()});
    if (take_word(word, meaning.head) || take_word(word, meaning.boxes.form)) continue;
    if (take_word(word, meaning.boxes.units)) continue;
    refuse("there is no head \"{}\"; expected a layout ({}), a form ({}) or units ({})", word,
           listed(meaning.head, 1), listed(meaning.boxes.form, 1), listed(meaning.boxes.units, 1));
  }
  return meaning;
}

std::string head_text(Recipe::Head head, const Recipe::Boxes& boxes) {
  std::vector words = {word_for(head), word_for(boxes.form), word_for(boxes.units)};
  std::erase(words, "auto");
  return fmt::to_string(fmt::join(words, ","));
}

void validate(const Recipe& recipe) {
  if (recipe.decode.depth != 0) validate_range("depth", recipe.decode.depth, 8, 16);
  if (recipe.window) validate_window(*recipe.window);
  if (recipe.resize) validate_resize(*recipe.resize);
  if (recipe.crop) validate_sides("crop", recipe.crop->width, recipe.crop->height);
  if (recipe.letterbox) {
    validate_letterbox(*recipe.letterbox);
    if (recipe.crop) refuse("the recipe has both \"crop\" and \"letterbox\"; keep one of them");
  }
  validate_values(recipe);
  if (recipe.input == Recipe::Input::text) {
    validate_range("max_length", recipe.text.max_length, 1, 1 << 20);
    if (finds_objects(recipe.task) || recipe.task == Recipe::Task::segment)
      refuse("the recipe's input is text, and its task, {}, is for images", word_for(recipe.task));
  }
  validate_range("keypoints.count", recipe.keypoints.count, 0, 1 << 16);
  validate_range("keypoints.values", recipe.keypoints.values, 2, 3);
}

Recipe load_recipe(const std::string& preset_or_path) {
  if (auto recipe = preset(preset_or_path)) return *recipe;
  std::error_code error;
  if (!std::filesystem::exists(preset_or_path, error) && !error) {
    refuse(
        "{}: is neither a file nor a preset; the presets are imagenet, imagenet-stretch and yolo",
        preset_or_path);
  }
  const std::string json = read_text_file(preset_or_path);
  Recipe recipe = about(preset_or_path, [&] {
    return parse_recipe(json, std::filesystem::path(preset_or_path).parent_path());
  });
  recipe.origin.file = absolute_path(preset_or_path);
  return recipe;
}

}  // namespace ferry
