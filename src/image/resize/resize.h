#pragma once

#include <cstdint>
#include <functional>

#include "image/geometry.h"
#include "image/source_rows.h"
#include "os/isa.h"

namespace ferry {

/// Takes one finished row, which is valid during the call.
using RowSink = std::function<void(const std::uint8_t* pixels)>;

/// Makes the part of the resized image that the axes keep, and no more, from top to bottom.
void resize_rows(SourceRows& image, const Axis& x, const Axis& y, const Recipe::Resize& resize,
                 Isa isa, const RowSink& sink);

}  // namespace ferry
