#include "fuzz.h"

#include <filesystem>

#include "ferry/recipe.h"
#include "formats/unicode.h"
#include "image/decode/decoders.h"
#include "image/labels.h"

namespace ferry::testing {
namespace {

using namespace std::string_view_literals;

void append(FuzzInput& bytes, std::initializer_list<std::uint32_t> numbers, int size = 4) {
  for (const std::uint32_t number : numbers) {
    for (int i = 0; i < size; ++i) bytes.push_back(number >> 8 * i);
  }
}

/// A bitmap of 5x2 pixels. `colors` is its palette or its masks.
FuzzInput bitmap(std::uint32_t bits, std::uint32_t compression,
                 std::initializer_list<std::uint32_t> colors, std::string_view pixels) {
  FuzzInput file = fuzz_input("BM");
  const auto count = static_cast<std::uint32_t>(colors.size());
  append(file, {0, 0, 54 + 4 * count, 40, 5, 2});
  append(file, {1, bits}, 2);
  append(file, {compression, 0, 0, 0, bits <= 8 ? count : 0, 0});
  append(file, colors);
  file.insert(file.end(), pixels.begin(), pixels.end());
  return file;
}

void decode_whole(Bytes file) {
  const Image image = decode_image(file);
  EXPECT_EQ(image.pixels.size(), std::size_t{3} * image.width * image.height);
}

TEST(Fuzz, Bmp) {
  const std::string pixels(40, '\x5a');
  const auto palette = {0x102030U, 0x405060U};
  fuzz({bitmap(1, 0, palette, pixels), bitmap(4, 0, palette, pixels), bitmap(8, 0, palette, pixels),
        bitmap(16, 0, {}, pixels), bitmap(24, 0, {}, pixels),
        bitmap(16, 3, {0xf800, 0x7e0, 0x1f}, pixels),
        bitmap(32, 6, {0xff, 0xff00, 0xff0000, 0xff000000}, pixels),
        bitmap(8, 1, palette, "\2\1\0\3\1\0\1\0\0\0\0\2\1\0\2\1\0\1"sv),
        bitmap(4, 2, palette, "\2\x10\0\3\x10\x10\0\0\0\2\1\0\2\1\0\1"sv)},
       decode_whole, 20000);
}

TEST(Fuzz, Exif) {
  fuzz(
      {fuzz_input("Exif\0\0MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0\6\0\0\0\0\0\0"sv),
       fuzz_input("II*\0\x08\0\0\0\2\0\0\1\3\0\1\0\0\0\5\0\0\0\x12\x01\4\0\1\0\0\0\3\0\0\0"sv)},
      [](Bytes exif) {
        const int orientation = exif_orientation(exif);
        EXPECT_TRUE(orientation >= 1 && orientation <= 8);
      },
      20000);
}

TEST(Fuzz, LibraryDecoders) {
  std::vector<FuzzInput> seeds;
  for (const char* name :
       {"alpha.png", "cmyk.jpg", "exif-6.jpg", "grey-16-bit.png", "tiled.tiff", "alpha.webp"}) {
    seeds.push_back(read_file(std::filesystem::path(FERRY_TEST_DATA) / "pictures" / name));
  }
  fuzz(seeds, decode_whole);
}

TEST(Fuzz, Recipe) {
  const Image image{5, 3, FuzzInput(45, 100)};
  fuzz({fuzz_input(Recipe::load("imagenet").to_json()), fuzz_input(Recipe::load("yolo").to_json()),
        fuzz_input(R"({"version":1,"resize":{"size":8,"max_size":9},"labels":["a","\u00e9"]})"),
        fuzz_input(R"({"version":1,"color":"grey","scale":1,"mean":128,"element_type":"int8"})")},
       [&](Bytes json) {
         const Recipe recipe = Recipe::from_json(as_text(json));
         EXPECT_EQ(Recipe::from_json(recipe.to_json()), recipe) << as_text(json);
         if (!recipe.crop && !recipe.letterbox &&
             recipe.resize.value_or(Recipe::Resize{}).size < 100) {
           EXPECT_GT(preprocess(image, recipe).size(), 0U);
         }
       });
}

TEST(Fuzz, Labels) {
  fuzz({fuzz_input(R"(["cat", "dog"])"), fuzz_input(R"({"cat": 1, "dog": 0})"),
        fuzz_input(R"({"id2label": {"1": "cat", "0": "dog"}})"),
        fuzz_input("nc: 2\nnames:\n  0: 'cat'\n  1: &a dog\nmore: *a\n"),
        fuzz_input("id,name\n1,\"dog\"\n0,cat\n"),
        fuzz_input("n01440764 tench 0\nn01443537 goldfish 1")},
       [](Bytes text) { EXPECT_FALSE(parse_labels(as_valid_utf8(as_text(text))).names.empty()); });
}

}  // namespace
}  // namespace ferry::testing
