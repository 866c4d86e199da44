#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ferry/image.h"
#include "ferry/tensor.h"

namespace ferry {

/// How a picture becomes a model's input, and what the output means. A model carries it as JSON
/// under the metadata key `ferry.recipe`; docs/recipe.md describes each field.
struct Recipe {
  struct Resize {
    enum class Rule {
      short_side,  ///< The short side becomes `size`; the long one at most `max_size`, if set.
      stretch,     ///< To `width` by `height`, whatever the aspect ratio.
      fit,         ///< The largest size within `width` by `height` that keeps the aspect ratio.
    };
    enum class Filter { nearest, bilinear, bicubic, area, lanczos };
    enum class Arithmetic {
      pillow,
      opencv,
      torch,        ///< On 8-bit tensors: torchvision.transforms.v2, and Hugging Face.
      torch_float,  ///< On float tensors, and on any tensor in torchvision.transforms (v1).
    };
    /// How `short_side` rounds a picture that reaches `max_size`.
    enum class Rounding { torchvision, detr };

    Rule rule = Rule::short_side;
    int size = 0;
    int max_size = 0;
    int width = 0;
    int height = 0;
    Filter filter = Filter::bilinear;
    bool antialias = true;  ///< Only torch has the choice: Pillow always does, OpenCV never.
    Arithmetic arithmetic = Arithmetic::pillow;
    Rounding rounding = Rounding::torchvision;

    bool operator==(const Resize&) const = default;
  };

  /// Cuts the middle out of the picture. A picture that is too small is padded with black.
  struct Crop {
    /// How half of an odd margin is rounded: torchvision rounds to even, most others down.
    enum class Rounding { even, down };

    int width = 0;
    int height = 0;
    Rounding rounding = Rounding::even;

    bool operator==(const Crop&) const = default;
  };

  /// Puts the picture in the middle of a canvas of one grey level.
  struct Letterbox {
    int width = 0;
    int height = 0;
    int fill = 114;
    int stride =
        0;  ///< If set, the canvas shrinks by as many multiples of it as the picture allows.

    bool operator==(const Letterbox&) const = default;
  };

  enum class Color { rgb, bgr, grey };
  enum class Layout { nchw, nhwc };
  enum class Task { classify, detect, segment, embed };

  /// The layout of a detector's outputs; docs/detection.md describes each.
  enum class Head { automatic, detr, detr_sigmoid, rtdetr, yolov5, yolov8, rows, lists };

  DecodeOptions decode;
  Color color = Color::rgb;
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
  Head head = Head::automatic;  ///< `automatic` tells it from the outputs' shapes.
  std::vector<std::string> labels;

  /// The file that `load` read, which no step will write over. It is no part of the recipe's value.
  struct Origin {
    std::filesystem::path file;

    bool operator==(const Origin&) const { return true; }
  } origin;

  /// A preset's name ("imagenet", "imagenet-stretch", "yolo") or a JSON file's path.
  static Recipe load(const std::string& preset_or_path);
  static Recipe from_json(std::string_view json);
  std::string to_json() const;

  bool operator==(const Recipe&) const = default;
};

/// The tensor that a model is fed for this picture, as a batch of one.
Tensor preprocess(const ImageView& image, const Recipe& recipe);

/// The class names in a file, in class order.
std::vector<std::string> read_labels(const std::filesystem::path& path);

}  // namespace ferry
