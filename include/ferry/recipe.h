#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/detail/recipe_fields.h"
#include "ferry/image.h"
#include "ferry/tensor.h"

namespace ferry {

/// How an image or a text becomes a model's input, and what the output means. A model carries it as
/// JSON under the metadata key `ferry.recipe`; docs/recipe.md describes each field.
struct Recipe {
  /// With `arrays` the recipe says only what the outputs mean, and the model takes no image.
  enum class Input { picture, arrays, text };

  /// Where the smaller of two rectangles lies in the larger.
  enum class Anchor { center, top_left, top_right, bottom_left, bottom_right };

  struct Resize {
    enum class Rule {
      short_side,  ///< The short side becomes `size`; the long one at most `max_size`, if set.
      stretch,     ///< To `width` by `height`, whatever the aspect ratio.
      fit,         ///< The largest size within `width` by `height` that keeps the aspect ratio.
      keep,        ///< The image's own size, for `multiple` to round.
    };
    enum class Filter { nearest, bilinear, bicubic, area, lanczos };
    enum class Arithmetic {
      pillow,
      opencv,
      torch,        ///< On 8-bit tensors: torchvision.transforms.v2, and Hugging Face.
      torch_float,  ///< On float tensors, and on any tensor in torchvision.transforms (v1).
    };
    /// How a side that follows from the aspect ratio is rounded. `torchvision` is the rule's own
    /// way: down for `short_side`, and to the nearest for `fit`. `exact` leaves it to `multiple`.
    enum class Rounding { torchvision, detr, nearest, down, exact };
    /// An image that the rule would scale the other way keeps its size.
    enum class Direction { both, shrink, enlarge };
    enum class MultipleRounding { nearest, down, up };

    Rule rule = Rule::short_side;
    int size = 0;
    int max_size = 0;
    int width = 0;
    int height = 0;
    Filter filter = Filter::bilinear;
    bool antialias = true;  ///< Only torch has the choice: Pillow always does, OpenCV never.
    Arithmetic arithmetic = Arithmetic::pillow;
    Rounding rounding = Rounding::torchvision;
    Direction direction = Direction::both;
    int multiple = 0;  ///< If set, each side is then rounded to a multiple of it.
    MultipleRounding multiple_rounding = MultipleRounding::nearest;

    FERRY_COMPARABLE(Resize);
  };

  /// Cuts the middle out of the image. An image that is too small is padded with black.
  struct Crop {
    /// How half of an odd margin is rounded: torchvision rounds to even, most others down.
    enum class Rounding { even, down };

    int width = 0;
    int height = 0;
    Rounding rounding = Rounding::even;

    FERRY_COMPARABLE(Crop);
  };

  /// The part of the image that is resized. Where it passes the image's edge, it is `fill`.
  struct Window {
    enum class Rule {
      size,        ///< `width` by `height`.
      short_side,  ///< The largest square within the image.
      long_side,   ///< The smallest square around it.
      padded,      ///< The image, `width` wider and `height` higher.
    };

    Rule rule = Rule::size;
    int width = 0;
    int height = 0;
    Anchor anchor = Anchor::center;
    int x = 0;  ///< Moves it right from there.
    int y = 0;
    Crop::Rounding rounding = Crop::Rounding::even;
    int fill = 0;

    FERRY_COMPARABLE(Window);
  };

  /// Puts the image on a canvas of one grey level.
  struct Letterbox {
    static constexpr int mean_fill = -1;  ///< The canvas is 0 in the tensor, whatever the mean is.

    int width = 0;  ///< With `height` 0 too, each side is padded to a multiple of `stride`.
    int height = 0;
    int fill = 114;
    int stride = 0;  ///< If set, the canvas shrinks by as many multiples of it as the image allows.
    Anchor anchor = Anchor::center;

    FERRY_COMPARABLE(Letterbox);
  };

  enum class Color { rgb, bgr, grey, grey3 };
  enum class Layout { nchw, nhwc };
  enum class Task { classify, detect, segment, embed, multilabel, regress, raw, pose, obb };

  /// What the scores are. `automatic` goes by the range that the graph proves for them.
  enum class Scores { automatic, logits, probabilities, log_probabilities };

  /// The layout of a detector's outputs; docs/detection.md describes each.
  enum class Head {
    automatic,
    detr,
    detr_sigmoid,
    rtdetr,
    yolov5,
    yolov8,
    rows,
    lists,
    ssd,
    dense,
    yolov7,
    detection_output,
    dets,
    yolox,
    yolo_nas,
    paddle,
  };

  struct Boxes {
    enum class Form { automatic, xyxy, yxyx, xywh, cxcywh };
    enum class Units { automatic, pixels, fractions };  ///< Of the input tensor.

    Form form = Form::automatic;
    Units units = Units::automatic;

    FERRY_COMPARABLE(Boxes);
  };

  /// Which output holds what. One that is not named must be the only one that can.
  struct Outputs {
    std::string answer;  ///< The scores, the values, the embedding, or a detector's one table.
    std::string boxes;
    std::string classes;
    std::string masks;

    FERRY_COMPARABLE(Outputs);
  };

  /// How a text becomes tokens.
  struct Text {
    std::string tokenizer;  ///< The contents of Hugging Face's tokenizer.json.
    int max_length = 0;     ///< In tokens, the special ones included. A longer text is cut.
    std::string prefix;     ///< Goes before each text, or the first of a pair.

    FERRY_COMPARABLE(Text);
  };

  /// For `pose`: what follows each box.
  struct Keypoints {
    int count = 0;
    int values = 3;  ///< x, y and a score; or 2, for no score.

    FERRY_COMPARABLE(Keypoints);
  };

  Input input = Input::picture;
  DecodeOptions decode;
  Color color = Color::rgb;
  std::optional<Window> window;
  std::optional<Resize> resize;
  std::optional<Crop> crop;
  std::optional<Letterbox> letterbox;

  /// An element is (pixel * scale - mean) / std, with the channels in the order of `color`.
  double scale = 1.0 / 255;
  std::array<double, 3> mean = {0, 0, 0};
  std::array<double, 3> std = {1, 1, 1};
  Layout layout = Layout::nchw;
  ElementType element_type = ElementType::float32;

  Task task = Task::classify;
  Outputs outputs;
  Scores scores = Scores::automatic;
  Head head = Head::automatic;  ///< `automatic` is the only one that fits the shapes and values.
  Boxes boxes;
  std::vector<std::string> labels;

  /// What it was read from, which is no part of the recipe's value.
  struct Origin {
    std::filesystem::path file;  ///< No step will write over it.
    int version = 0;
    bool names_task = false;

    bool operator==(const Origin&) const { return true; }
  } origin;

  Text text;
  Keypoints keypoints;

  /// A preset's name ("imagenet", "imagenet-stretch", "yolo") or a JSON file's path.
  static Recipe load(const std::string& preset_or_path);
  static Recipe from_json(std::string_view json);
  std::string to_json() const;

  FERRY_COMPARABLE(Recipe);
};

/// Overrides for what a model's outputs mean: `--task`, `--answer`, `--scores` and `--head`.
struct Meaning {
  std::optional<Recipe::Task> task;
  std::string answer;
  Recipe::Scores scores = Recipe::Scores::automatic;
  Recipe::Head head = Recipe::Head::automatic;
  Recipe::Boxes boxes;

  FERRY_COMPARABLE(Meaning);
};

namespace detail {

inline Tensor tensor_of(Owned<ferry_tensor> made) {
  const ferry_tensor& tensor = *made;
  return Tensor::view(static_cast<ElementType>(tensor.type),
                      Shape(tensor.shape, tensor.shape + tensor.rank), tensor.data,
                      std::shared_ptr<ferry_tensor>(std::move(made)));
}

}  // namespace detail

inline Recipe Recipe::load(const std::string& preset_or_path) {
  return detail::receive_recipe<Recipe>(
      *detail::make<ferry_recipe>(ferry_recipe_load, preset_or_path.c_str()));
}

inline Recipe Recipe::from_json(std::string_view json) {
  return detail::receive_recipe<Recipe>(
      *detail::make<ferry_recipe>(ferry_recipe_from_json, json.data(), json.size()));
}

inline std::string Recipe::to_json() const {
  return detail::texts_from(ferry_recipe_to_json, detail::send_recipe(*this).get()).front();
}

/// The tensor that a model is fed for this image, as a batch of one.
inline Tensor preprocess(const ImageView& image, const Recipe& recipe) {
  const ferry_image view = detail::image_of(image);
  return detail::tensor_of(
      detail::make<ferry_tensor>(ferry_preprocess, &view, detail::send_recipe(recipe).get()));
}

/// The class names in a file, in class order.
inline std::vector<std::string> read_labels(const std::filesystem::path& path) {
  return detail::texts_from(ferry_read_labels, detail::to_utf8(path).c_str());
}

}  // namespace ferry
