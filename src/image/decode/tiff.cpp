// The first page of a TIFF file, through libtiff's RGBA interface.
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "image/decode/decoders.h"

namespace ferry {
namespace {

/// A TIFF file in memory, with libtiff's messages kept off stderr.
class TiffFile {
 public:
  explicit TiffFile(Bytes bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (options == nullptr) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, &warning_);
    tiff_.reset(TIFFClientOpenExt(
        "file", "r", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek,
        [](thandle_t) { return 0; },
        [](thandle_t file) { return toff_t{self(file).bytes_.size()}; }, map, nullptr,
        options.get()));
    // The directory is often written last, so it is the first thing that a short file lacks.
    if (tiff_ == nullptr) refuse_damaged("TIFF", "cut off, or with a broken directory: " + error_);
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }

  template <typename T>
  T field(ttag_t tag) const {
    T value{};
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

  [[noreturn]] void give_up() const { refuse_damaged("TIFF", error_.empty() ? warning_ : error_); }

 private:
  static TiffFile& self(thandle_t file) { return *static_cast<TiffFile*>(file); }

  static int keep_message(TIFF*, void* message, const char*, const char* format, va_list values) {
    std::array<char, 200> text{};
    std::vsnprintf(text.data(), text.size(), format, values);
    *static_cast<std::string*>(message) = text.data();
    return 1;
  }

  static tmsize_t read(thandle_t handle, void* destination, tmsize_t wanted) {
    TiffFile& file = self(handle);
    const Bytes rest = file.bytes_.subspan(std::min<toff_t>(file.position_, file.bytes_.size()));
    const tmsize_t count = std::min<tmsize_t>(wanted, std::ssize(rest));
    if (count > 0) std::memcpy(destination, rest.data(), count);
    file.position_ += count;
    return count;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    TiffFile& file = self(handle);
    if (whence != SEEK_CUR) file.position_ = whence == SEEK_END ? file.bytes_.size() : 0;
    return file.position_ += offset;
  }

  static int map(thandle_t file, void** start, toff_t* size) {
    *start = const_cast<std::uint8_t*>(self(file).bytes_.data());  // libtiff only reads it.
    *size = self(file).bytes_.size();
    return 1;
  }

  Bytes bytes_;
  toff_t position_ = 0;
  std::string error_;
  std::string warning_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

/// A whole strip, or a whole row of tiles, is allocated before it is read.
void check_that_pixels_are_there(const TiffFile& tiff, Bytes file) {
  const bool tiled = TIFFIsTiled(tiff.get());
  const std::uint32_t count =
      tiled ? TIFFNumberOfTiles(tiff.get()) : TIFFNumberOfStrips(tiff.get());
  const std::uint64_t size = tiled ? TIFFTileSize64(tiff.get()) : TIFFStripSize64(tiff.get());
  const bool compressed = tiff.field<std::uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE;
  constexpr std::uint64_t best_compression = 1 << 15;   // Zstandard's, on a blank image.
  const std::uint32_t whole = std::max(count / 2, 1U);  // The last strip of a plane may be short.
  if (size > file.size() * (compressed ? best_compression : 1) / whole) refuse_cut_off("TIFF");
  for (std::uint32_t i = 0; i < std::min<std::size_t>(count, file.size()); ++i) {
    const std::uint64_t offset = TIFFGetStrileOffset(tiff.get(), i);
    if (offset > file.size() || TIFFGetStrileByteCount(tiff.get(), i) > file.size() - offset) {
      refuse_cut_off("TIFF");
    }
  }
  if (tiled) {
    check_image_size(tiff.field<std::uint32_t>(TIFFTAG_TILEWIDTH),
                     tiff.field<std::uint32_t>(TIFFTAG_TILELENGTH));
  }
}

enum class Alpha { none, straight, premultiplied };

/// Declares any alpha premultiplied, so that libtiff hands the colours over as they are.
Alpha take_over_alpha(const TiffFile& tiff) {
  std::uint16_t count = 0;
  std::uint16_t* stored = nullptr;
  TIFFGetFieldDefaulted(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &stored);
  if (count == 0 || stored[0] == EXTRASAMPLE_UNSPECIFIED) return Alpha::none;
  if (stored[0] == EXTRASAMPLE_ASSOCALPHA) return Alpha::premultiplied;
  std::vector<std::uint16_t> kinds(stored, stored + count);
  kinds[0] = EXTRASAMPLE_ASSOCALPHA;
  TIFFSetField(tiff.get(), TIFFTAG_EXTRASAMPLES, count, kinds.data());
  return Alpha::straight;
}

std::uint32_t packed(std::uint32_t r, std::uint32_t g, std::uint32_t b, std::uint32_t a) {
  return r | g << 8 | b << 16 | a << 24;
}

// libtiff's own conversion truncates.
std::uint32_t from_inks(const TIFFRGBAImage& image, const std::uint8_t* ink) {
  return packed(light_under_ink(ink[0], ink[3]), light_under_ink(ink[1], ink[3]),
                light_under_ink(ink[2], ink[3]), image.samplesperpixel > 4 ? ink[4] : 255);
}

void put_inks(TIFFRGBAImage* image, std::uint32_t* to, std::uint32_t, std::uint32_t,
              std::uint32_t width, std::uint32_t height, std::int32_t from_gap, std::int32_t to_gap,
              unsigned char* from) {
  const std::ptrdiff_t pixel_size = image->samplesperpixel * image->bitspersample / 8;
  for (std::uint32_t y = 0; y < height; ++y, to += to_gap, from += from_gap * pixel_size) {
    for (std::uint32_t x = 0; x < width; ++x, from += pixel_size) *to++ = from_inks(*image, from);
  }
}

/// The RGBA interface has 8 bits a channel, so 16 go to a band of their own, beside libtiff's.
struct Conversion : TIFFRGBAImage {
  using DeepPixel = std::array<std::uint16_t, 4>;

  std::unique_ptr<std::uint32_t[]> band;
  std::unique_ptr<DeepPixel[]> deep_band;
};

/// Each of `channels` is the first sample of red, green, blue or alpha, and `step` the bytes from
/// one to its next.
void put_deep(TIFFRGBAImage* image, const std::uint32_t* place, std::uint32_t width,
              std::uint32_t height, std::int32_t from_gap, std::int32_t to_gap,
              const std::array<const std::uint8_t*, 4>& channels, std::ptrdiff_t step) {
  const auto& conversion = *static_cast<Conversion*>(image);
  Conversion::DeepPixel* to = &conversion.deep_band[place - conversion.band.get()];
  std::ptrdiff_t offset = 0;
  for (std::uint32_t y = 0; y < height; ++y, to += to_gap, offset += from_gap * step) {
    for (std::uint32_t x = 0; x < width; ++x, ++to, offset += step) {
      for (std::size_t c = 0; c < 4 && channels[c] != nullptr; ++c) {
        std::memcpy(&(*to)[c], channels[c] + offset, 2);
        if (c < 3 && image->photometric == PHOTOMETRIC_MINISWHITE) (*to)[c] ^= 0xffff;
      }
    }
  }
}

void put_deep_pixels(TIFFRGBAImage* image, std::uint32_t* to, std::uint32_t, std::uint32_t,
                     std::uint32_t width, std::uint32_t height, std::int32_t from_gap,
                     std::int32_t to_gap, unsigned char* from) {
  const int colors = image->photometric == PHOTOMETRIC_RGB ? 3 : 1;
  const std::uint8_t* alpha = image->samplesperpixel > colors ? from + 2 * colors : nullptr;
  put_deep(image, to, width, height, from_gap, to_gap,
           {from, from + colors - 1, from + 2 * (colors - 1), alpha}, 2 * image->samplesperpixel);
}

void put_deep_planes(TIFFRGBAImage* image, std::uint32_t* to, std::uint32_t, std::uint32_t,
                     std::uint32_t width, std::uint32_t height, std::int32_t from_gap,
                     std::int32_t to_gap, unsigned char* red, unsigned char* green,
                     unsigned char* blue, unsigned char* alpha) {
  put_deep(image, to, width, height, from_gap, to_gap, {red, green, blue, alpha}, 2);
}

void choose_conversion(TIFFRGBAImage& image, bool is_deep) {
  if (is_deep && image.isContig) {
    image.put.contig = put_deep_pixels;
  } else if (is_deep) {
    image.put.separate = put_deep_planes;
  } else if (image.isContig && image.photometric == PHOTOMETRIC_SEPARATED &&
             image.bitspersample == 8) {
    image.put.contig = put_inks;
  }
}

void unpack_row(std::span<const Conversion::DeepPixel> row, Alpha alpha, std::uint16_t* to) {
  for (const Conversion::DeepPixel& pixel : row) {
    const bool divides = alpha == Alpha::premultiplied && pixel[3] != 0;
    for (const unsigned level : std::span(pixel).first(3)) {
      *to++ = divides ? std::min(0xffffU, level * 0xffff / pixel[3]) : level;
    }
    if (alpha != Alpha::none) *to++ = pixel[3];
  }
}

void unpack_row(std::span<const std::uint32_t> row, Alpha alpha, std::uint8_t* to) {
  for (const std::uint32_t pixel : row) {
    const std::uint32_t opacity = TIFFGetA(pixel);
    const bool divides = alpha == Alpha::premultiplied && opacity != 0;
    for (const std::uint32_t level : {TIFFGetR(pixel), TIFFGetG(pixel), TIFFGetB(pixel)}) {
      *to++ = divides ? std::min(255U, level * 255 / opacity) : level;
    }
    if (alpha != Alpha::none) *to++ = opacity;
  }
}

}  // namespace

StoredImage decode_tiff(Bytes file, Extent extent) {
  const TiffFile tiff(file);
  const Alpha alpha = take_over_alpha(tiff);
  const auto bits = tiff.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const bool is_deep =
      bits == 16 && tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) <= PHOTOMETRIC_RGB;
  StoredImage stored(tiff.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
                     tiff.field<std::uint32_t>(TIFFTAG_IMAGELENGTH), alpha != Alpha::none, file,
                     is_deep);
  if (extent == Extent::header) return stored;
  const auto format = tiff.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  if ((format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) || bits > 16) {
    refuse(
        "is a TIFF file of {}-bit {} numbers, whose range of brightness is not known; convert it "
        "to 8 or 16 unsigned bits, or give the model a .npy file",
        bits, format == SAMPLEFORMAT_UINT ? "whole" : "signed or floating-point");
  }

  Conversion image{};
  std::array<char, 1024> reason{};
  if (!TIFFRGBAImageBegin(&image, tiff.get(), /*stop on errors*/ 1, reason.data())) {
    refuse_damaged("TIFF", reason.data());
  }
  const std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> cleanup(&image, TIFFRGBAImageEnd);
  check_that_pixels_are_there(tiff, file);
  choose_conversion(image, is_deep);
  stored.orientation = image.orientation;
  image.req_orientation = image.orientation;  // libtiff can flip, but not turn.

  const auto stored_rows = tiff.field<std::uint32_t>(
      TIFFIsTiled(tiff.get()) ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
  const int band_rows = static_cast<int>(std::clamp(stored_rows, 1U, image.height));
  const std::size_t width = image.width;
  image.band = std::make_unique_for_overwrite<std::uint32_t[]>(width * band_rows);
  if (is_deep) {
    image.deep_band = std::make_unique_for_overwrite<Conversion::DeepPixel[]>(width * band_rows);
  }
  for (int top = 0; top < stored.height(); top += band_rows) {
    const int rows = std::min(band_rows, stored.height() - top);
    image.row_offset = top;
    if (!TIFFRGBAImageGet(&image, image.band.get(), image.width, rows)) tiff.give_up();
    for (int y = 0; y < rows; ++y) {
      is_deep ? unpack_row({&image.deep_band[y * width], width}, alpha, stored.deep_row(top + y))
              : unpack_row({&image.band[y * width], width}, alpha, stored.row(top + y));
    }
  }
  return stored;
}

}  // namespace ferry
