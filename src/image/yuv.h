#pragma once

#include "ferry/image.h"
#include "os/isa.h"

namespace ferry {

/// One row of a checked YUV view as RGB. As in OpenCV, the nearest chroma sample is taken.
void yuv_row_to_rgb(Isa isa, const ImageView& frame, int y, std::uint8_t* rgb);

}  // namespace ferry
