#include <webp/decode.h>
#include <webp/demux.h>

#include <cstring>
#include <memory>

#include "image/decode/decoders.h"

namespace ferry {

StoredImage decode_webp(Bytes file, Extent extent) {
  const WebPData data{file.data(), file.size()};
  WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> container(
      WebPDemuxPartial(&data, &state), WebPDemuxDelete);
  if (state == WEBP_DEMUX_PARSE_ERROR) refuse_damaged("WebP", "its chunks do not fit together");
  WebPIterator frame{};  // Of an animation, the first.
  if (container == nullptr || state != WEBP_DEMUX_DONE ||
      !WebPDemuxGetFrame(container.get(), 1, &frame)) {
    refuse_cut_off("WebP");
  }

  const std::int64_t width = WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_WIDTH);
  const std::int64_t height = WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_HEIGHT);
  const bool has_alpha = frame.has_alpha || frame.width != width || frame.height != height;
  StoredImage image(width, height, has_alpha, file);
  if (extent == Extent::header) return image;

  int frame_width = 0;
  int frame_height = 0;
  const auto decode = has_alpha ? WebPDecodeRGBA : WebPDecodeRGB;
  const std::unique_ptr<std::uint8_t, void (*)(void*)> pixels(
      decode(frame.fragment.bytes, frame.fragment.size, &frame_width, &frame_height), WebPFree);
  if (pixels == nullptr || frame.x_offset + frame_width > width ||
      frame.y_offset + frame_height > height) {
    refuse_damaged("WebP", "its pixels cannot be decoded");
  }
  const std::size_t row_size = static_cast<std::size_t>(frame_width) * image.channels();
  for (int y = 0; y < frame_height; ++y) {
    std::memcpy(image.row(frame.y_offset + y) + frame.x_offset * image.channels(),
                pixels.get() + y * row_size, row_size);
  }

  WebPChunkIterator exif{};
  if (WebPDemuxGetChunk(container.get(), "EXIF", 1, &exif)) {
    image.orientation = exif_orientation({exif.chunk.bytes, exif.chunk.size});
  }
  return image;
}

}  // namespace ferry
