// In place of draw.cpp and its font in a library that shows only the C interface, which never
// draws.
#include "image/draw/draw.h"

namespace ferry {

void draw(Image& /*image*/, std::span<const Detection> /*objects*/) {}
void draw(Image& /*image*/, const Segmentation& /*segmentation*/) {}
void draw(Image& /*image*/, std::span<const Pose> /*poses*/) {}
void draw(Image& /*image*/, std::span<const OrientedDetection> /*objects*/) {}

}  // namespace ferry
