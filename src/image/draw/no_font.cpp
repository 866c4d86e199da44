// In place of font.cpp in a build without the command, since nothing else draws.
#include "image/draw/font.h"

namespace ferry {

bool can_render(std::string_view /*text*/) { return false; }
TextPixels render_text(std::string_view /*text*/, double /*size*/) { return {}; }

}  // namespace ferry
