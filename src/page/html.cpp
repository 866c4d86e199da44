#include "page/html.h"

#include <webp/encode.h>

#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "ferry/recipe.h"
#include "formats/unicode.h"
#include "image/decode/decode.h"
#include "image/preprocess.h"
#include "os/file.h"
#include "page/texts.h"

namespace ferry::page {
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

std::string section(const std::string& title, const std::string& remark, const std::string& body) {
  return fmt::format("<section>\n<h2>{}</h2>\n<p class=\"remark\">{}</p>\n{}\n</section>\n",
                     escaped(title), escaped(remark), body);
}

std::string table(std::string_view head, const std::string& rows) {
  return fmt::format("<div class=\"scroll\"><table>\n<tr>{}</tr>\n{}</table></div>", head, rows);
}

std::string bar(double share) {
  return fmt::format(R"(<td class="bar"><i style="width:{:.1f}%"></i></td>)", 100 * share);
}

std::string tile(std::string_view title, const std::string& figure, const std::string& remark) {
  return fmt::format("<div class=\"tile\">{}<b>{}</b>{}</div>\n", title, escaped(figure),
                     escaped(remark));
}

std::string_view style() { return texts::style; }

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

}  // namespace ferry::page
