// In place of the decoders that this build has no library for.
#include "base/error.h"
#include "image/decode/decoders.h"

namespace ferry {
namespace {

[[maybe_unused]] StoredImage refuse_format(std::string_view format, std::string_view option) {
  refuse(
      "is a {}, which this build leaves out for its size; convert it to {}, or build ferry "
      "with {} on",
      format, FERRY_PNG ? "PNG" : "BMP", option);
}

}  // namespace

#if !FERRY_JPEG
StoredImage decode_jpeg(Bytes, Extent) { return refuse_format("JPEG", "FERRY_JPEG"); }
#endif
#if !FERRY_PNG
StoredImage decode_png(Bytes, Extent) { return refuse_format("PNG", "FERRY_PNG"); }
#endif
#if !FERRY_TIFF
StoredImage decode_tiff(Bytes, Extent) { return refuse_format("TIFF", "FERRY_TIFF"); }
#endif
#if !FERRY_WEBP
StoredImage decode_webp(Bytes, Extent) { return refuse_format("WebP", "FERRY_WEBP"); }
#endif

}  // namespace ferry
