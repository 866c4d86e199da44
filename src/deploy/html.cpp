#include "deploy/html.h"

#include <webp/encode.h>

#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "ferry/recipe.h"
#include "formats/unicode.h"
#include "image/decode/decode.h"
#include "image/preprocess.h"
#include "os/file.h"

namespace ferry::deployment {
namespace {

std::string base64(Bytes bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t start = 0; start < bytes.size(); start += 3) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size() - start);
    unsigned group = 0;
    for (std::size_t i = 0; i < count; ++i) group |= bytes[start + i] << (16 - 8 * i);
    for (std::size_t i = 0; i < 4; ++i)
      text += i > count ? '=' : digits[group >> (18 - 6 * i) & 63];
  }
  return text;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : as_valid_utf8(printable(text))) {
    const bool is_special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    result += is_special ? fmt::format("&#{};", static_cast<std::uint8_t>(letter))
                         : std::string(1, letter);
  }
  return result;
}

std::string thumbnail_url(const std::filesystem::path& image, int depth) {
  constexpr int side = 256;
  constexpr float quality = 70;
  const Tensor pixels =
      input_tensor(decode_file(image, {.depth = depth}), {.decode = {.depth = depth},
                                                          .resize = Recipe::Resize{.size = side},
                                                          .crop = Recipe::Crop{side, side},
                                                          .scale = 1,
                                                          .layout = Recipe::Layout::nhwc,
                                                          .element_type = ElementType::uint8});
  std::uint8_t* encoded = nullptr;
  const std::size_t size =
      WebPEncodeRGB(pixels.values<std::uint8_t>().data(), side, side, 3 * side, quality, &encoded);
  const std::unique_ptr<void, void (*)(void*)> owner(encoded, WebPFree);
  if (size == 0) fail("{}: its thumbnail cannot be encoded", image.string());
  return "data:image/webp;base64," + base64({encoded, size});
}

}  // namespace ferry::deployment
