#include <cstdio>  // jpeglib.h needs FILE.

#include <jpeglib.h>

#include <jerror.h>  // Its numbers depend on the configuration that jpeglib.h reads.

#include <array>
#include <csetjmp>
#include <vector>

#include "image/decode/decoders.h"

namespace ferry {
namespace {

/// libjpeg's state, with its errors turned into exceptions and its warnings kept off stderr.
class Decompressor {
 public:
  Decompressor() {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = judge_warning;
    progress_.progress_monitor = limit_scans;
    call([&] { jpeg_create_decompress(&info); });
    info.progress = &progress_;
  }
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() { jpeg_destroy_decompress(&info); }

  /// An error jumps out of `step`, so it must hold nothing that has a destructor.
  template <typename Step>
  void call(const Step& step) {
    if (setjmp(jump_) == 0) return step();
    if (reached_end_) refuse_cut_off("JPEG");
    if (info.input_scan_number > most_scans) refuse_damaged("JPEG", "more than 500 scans");
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info), message.data());
    refuse_damaged("JPEG", message.data());
  }

  jpeg_decompress_struct info{};
  bool needs_end_marker = true;

 private:
  // Each scan of a few bytes can cost a pass over the whole image.
  static constexpr int most_scans = 500;

  static Decompressor& self(j_common_ptr common) {
    return *static_cast<Decompressor*>(common->client_data);
  }

  static void stop(j_common_ptr common) { std::longjmp(self(common).jump_, 1); }

  /// Stops at the warnings after which libjpeg would make pixels up. Others, such as stray bytes
  /// between segments, are common in sound photos.
  static void judge_warning(j_common_ptr common, int /*level*/) {
    const int code = common->err->msg_code;
    if (code == JWRN_JPEG_EOF) self(common).reached_end_ = true;
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC ||
        (code == JWRN_JPEG_EOF && self(common).needs_end_marker)) {
      stop(common);
    }
  }

  static void limit_scans(j_common_ptr common) {
    if (self(common).info.input_scan_number > most_scans) stop(common);
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf jump_{};
  bool reached_end_ = false;
};

int orientation_of(const jpeg_decompress_struct& info) {
  for (const auto* marker = info.marker_list; marker != nullptr; marker = marker->next) {
    const Bytes segment(marker->data, marker->data_length);
    if (as_text(segment).starts_with("Exif")) return exif_orientation(segment);
  }
  return 1;
}

/// CMYK is stored inverted, as Photoshop writes it and Pillow assumes.
void inks_to_rgb(Bytes inks, std::uint8_t* rgb) {
  for (std::size_t i = 0; i < inks.size(); i += 4) {
    for (int c = 0; c < 3; ++c) *rgb++ = light_under_ink(255 - inks[i + c], 255 - inks[i + 3]);
  }
}

}  // namespace

StoredImage decode_jpeg(Bytes file, Extent extent) {
  Decompressor jpeg;
  jpeg_decompress_struct& info = jpeg.info;
  jpeg.call([&] {
    jpeg_mem_src(&info, file.data(), file.size());
    jpeg_save_markers(&info, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&info, TRUE);
    // With one Huffman-coded scan, missing pixels show by themselves.
    jpeg.needs_end_marker = jpeg_has_multiple_scans(&info) || info.arith_code;
  });
  StoredImage image(info.image_width, info.image_height, /*has_alpha=*/false, file);
  if (extent == Extent::header) return image;
  image.orientation = orientation_of(info);

  // libjpeg is about to allocate for every 8x8 block, and each takes at least one bit.
  const std::size_t blocks = std::size_t{info.image_width} * info.image_height / 64;
  if (!info.arith_code && blocks > 8 * file.size()) refuse_cut_off("JPEG");

  const bool has_inks = info.num_components == 4;
  info.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
  std::vector<std::uint8_t> inks(has_inks ? 4 * image.width() : 0);
  jpeg.call([&] {
    jpeg_start_decompress(&info);
    for (int y = 0; y < image.height(); ++y) {
      JSAMPROW row = has_inks ? inks.data() : image.row(y);
      jpeg_read_scanlines(&info, &row, 1);
      if (has_inks) inks_to_rgb(inks, image.row(y));
    }
  });
  return image;
}

}  // namespace ferry
