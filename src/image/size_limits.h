#pragma once

#include <cstdint>

namespace ferry {

constexpr std::int64_t most_pixels = std::int64_t{1} << 28;
constexpr int longest_image_side = 1 << 20;
constexpr int longest_recipe_side = 1 << 14;

}  // namespace ferry
