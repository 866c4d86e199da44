#include <png.h>

#include <bit>
#include <csetjmp>
#include <cstring>
#include <new>
#include <string>

#include "image/decode/decoders.h"

namespace ferry {
namespace {

/// libpng's state, with its errors turned into exceptions and its warnings kept off stderr.
class Reader {
 public:
  explicit Reader(Bytes file) : unread_(file) {
    png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, this, stop, [](png_structp, const char*) {});
    info = png_create_info_struct(png);
    if (info == nullptr) {
      png_destroy_read_struct(&png, nullptr, nullptr);
      throw std::bad_alloc();
    }
    png_set_read_fn(png, this, read);
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  /// An error jumps out of `step`, so it must hold nothing that has a destructor.
  template <typename Step>
  bool attempt(const Step& step) {
    if (setjmp(png_jmpbuf(png)) != 0) return false;
    step();
    return true;
  }

  template <typename Step>
  void call(const Step& step) {
    if (attempt(step)) return;
    if (reached_end_) refuse_cut_off("PNG");
    refuse_damaged("PNG", message_);
  }

  png_structp png = nullptr;
  png_infop info = nullptr;

 private:
  static void stop(png_structp state, const char* message) {
    static_cast<Reader*>(png_get_error_ptr(state))->message_ = message;
    png_longjmp(state, 1);
  }

  static void read(png_structp state, png_bytep destination, std::size_t count) {
    Reader& self = *static_cast<Reader*>(png_get_io_ptr(state));
    self.reached_end_ = count > self.unread_.size();
    if (self.reached_end_) png_longjmp(state, 1);
    std::memcpy(destination, self.unread_.data(), count);
    self.unread_ = self.unread_.subspan(count);
  }

  Bytes unread_;
  std::string message_;
  bool reached_end_ = false;
};

}  // namespace

StoredImage decode_png(Bytes file, Extent extent) {
  Reader reader(file);
  png_structp png = reader.png;
  png_infop info = reader.info;
  reader.call([&] {
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours have a clearer message.
    // Text and colour profiles are not used, and can inflate to any size.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, as_bytes("eXIf").data(), 1);
    png_read_info(png, info);
  });
  const bool has_alpha = (png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA) != 0 ||
                         png_get_valid(png, info, PNG_INFO_tRNS) != 0;
  StoredImage image(png_get_image_width(png, info), png_get_image_height(png, info), has_alpha,
                    file, png_get_bit_depth(png, info) == 16);
  if (extent == Extent::header) return image;

  reader.call([&] {
    png_set_expand(png);
    if (std::endian::native == std::endian::little) png_set_swap(png);
    png_set_gray_to_rgb(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_channels(png, info) != image.channels()) png_error(png, "unexpected channels");
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < image.height(); ++y) {
        void* row = image.is_deep() ? static_cast<void*>(image.deep_row(y)) : image.row(y);
        png_read_row(png, static_cast<png_bytep>(row), nullptr);
      }
    }
  });

  // EXIF may follow the pixels. They are whole by now, so a fault here costs nothing else.
  reader.attempt([&] { png_read_end(png, info); });
  png_bytep exif = nullptr;
  png_uint_32 exif_size = 0;
  if (png_get_eXIf_1(png, info, &exif_size, &exif) != 0) {
    image.orientation = exif_orientation({exif, exif_size});
  }
  return image;
}

}  // namespace ferry
