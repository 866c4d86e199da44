#include "image/draw/font.h"

#include <algorithm>
#include <cmath>

#include "formats/unicode.h"

namespace ferry {
namespace {

struct Glyph {
  std::uint32_t start;  ///< In `levels`, which holds two pixels in a byte.
  char16_t code;
  std::int8_t left, top, width, height, advance;
};

#include "glyphs.inc"

const Glyph* glyph_for(char32_t code) {
  const Glyph* found = std::ranges::lower_bound(glyphs, code, {}, &Glyph::code);
  return found != std::end(glyphs) && found->code == code ? found : nullptr;
}

/// At the size that the glyphs are stored in.
TextPixels set_line(std::string_view text) {
  std::vector<const Glyph*> letters;
  TextPixels line{.height = line_height};
  for (const char32_t code : code_points(text)) {
    const Glyph* glyph = glyph_for(code);
    line.width += letters.emplace_back(glyph != nullptr ? glyph : glyph_for('?'))->advance;
  }
  line.ink.resize(static_cast<std::size_t>(line.width) * line.height);
  int pen = 0;
  for (const Glyph* glyph : letters) {
    for (int i = 0; i < glyph->width * glyph->height; ++i) {
      const int x = pen + glyph->left + i % glyph->width;
      const int y = glyph->top + i / glyph->width;
      if (x < 0 || x >= line.width || y < 0 || y >= line.height) continue;
      const std::uint32_t place = glyph->start + i;
      std::uint8_t& ink = line.ink[y * line.width + x];
      ink = std::max<int>(ink, 17 * (levels[place / 2] >> (place % 2 * 4) & 15));
    }
    pen += glyph->advance;
  }
  return line;
}

/// Bilinear, from 0 to 1.
double ink_at(const TextPixels& line, double x, double y) {
  const auto at = [&](int u, int v) {
    const bool is_inside = u >= 0 && u < line.width && v >= 0 && v < line.height;
    return is_inside ? line.ink[v * line.width + u] / 255.0 : 0;
  };
  const int u = static_cast<int>(std::floor(x - 0.5));
  const int v = static_cast<int>(std::floor(y - 0.5));
  return std::lerp(std::lerp(at(u, v), at(u + 1, v), x - 0.5 - u),
                   std::lerp(at(u, v + 1), at(u + 1, v + 1), x - 0.5 - u), y - 0.5 - v);
}

}  // namespace

bool can_render(std::string_view text) {
  return std::ranges::all_of(code_points(text), [](char32_t c) { return glyph_for(c) != nullptr; });
}

TextPixels render_text(std::string_view text, double size) {
  const TextPixels line = set_line(text);
  const double scale = size / glyph_size;
  TextPixels scaled{static_cast<int>(std::ceil(line.width * scale)),
                    static_cast<int>(std::ceil(line.height * scale))};
  // Shrunk letters average four samples. Enlarged ones get back the sharp edge that they lose.
  const double reach = std::max(0.0, 0.5 / scale - 0.5) * 0.7;
  const double contrast = std::max(1.0, 0.7 * scale);
  for (int row = 0; row < scaled.height; ++row) {
    for (int column = 0; column < scaled.width; ++column) {
      const double x = (column + 0.5) / scale;
      const double y = (row + 0.5) / scale;
      double ink = 0;
      for (const double dy : {-reach, reach}) {
        for (const double dx : {-reach, reach}) ink += ink_at(line, x + dx, y + dy) / 4;
      }
      scaled.ink.push_back(std::lround(255 * std::clamp(0.5 + (ink - 0.5) * contrast, 0.0, 1.0)));
    }
  }
  return scaled;
}

}  // namespace ferry
