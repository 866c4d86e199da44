// A line of text as pixels, in DejaVu Sans, which make_glyphs.py renders when ferry is built.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ferry {

struct TextPixels {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> ink;  ///< From 0 to 255, row by row.
};

/// Whether the font has every letter. It has Latin, Greek and Cyrillic.
bool can_render(std::string_view text);

/// `size` is the font's, in pixels. A letter that the font lacks becomes a question mark.
TextPixels render_text(std::string_view text, double size);

}  // namespace ferry
