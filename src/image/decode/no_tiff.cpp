// In place of tiff.cpp, when FERRY_TIFF is off.
#include "base/error.h"
#include "image/decode/decoders.h"

namespace ferry {

StoredImage decode_tiff(Bytes, Extent) {
  refuse(
      "is a TIFF, which this build leaves out for its size; convert it to PNG, or build ferry "
      "with FERRY_TIFF on");
}

}  // namespace ferry
