#include "c_api/boundary.h"
#include "image/preprocess.h"

namespace ferry::c_api {
namespace {

struct OwnedImage : ferry_image {
  explicit OwnedImage(Image image) : ferry_image{sizeof(ferry_image)}, kept(std::move(image)) {
    pixels = kept.pixels.data();
    deep_pixels = kept.deep_pixels.empty() ? nullptr : kept.deep_pixels.data();
    width = kept.width;
    height = kept.height;
  }

  Image kept;
};

}  // namespace
}  // namespace ferry::c_api

using namespace ferry;         // NOLINT(google-build-using-namespace)
using namespace ferry::c_api;  // NOLINT(google-build-using-namespace)

ferry_status ferry_decode(const ferry_image* file, const ferry_recipe* recipe,
                          ferry_image** image) {
  return hand_over(image, [&] {
    const ImageSource source = source_of(versioned(file, "file"));
    if (std::holds_alternative<ImageView>(source))
      refuse("the image to decode has no path and no encoded bytes");
    Image decoded;
    pixels_of(source, recipe != nullptr ? recipe->value.decode : DecodeOptions(), decoded);
    return std::make_unique<OwnedImage>(std::move(decoded));
  });
}

void ferry_image_release(ferry_image* image) { delete static_cast<OwnedImage*>(image); }

ferry_status ferry_preprocess(const ferry_image* image, const ferry_recipe* recipe,
                              ferry_tensor** tensor) {
  return hand_over(tensor, [&] {
    const Recipe& steps = required(recipe, "recipe")->value;
    Image decoded;
    const ImageView view = pixels_of(source_of(versioned(image, "image")), steps.decode, decoded);
    return std::make_unique<OwnedTensor>("", input_tensor(view, steps));
  });
}
