#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "base/tensor.h"
#include "base/text.h"
#include "flags.h"
#include "formats/npy.h"
#include "image/compare/compare.h"
#include "image/decode/decode.h"
#include "image/preprocess.h"
#include "json.h"
#include "model/image_feeder.h"
#include "model_file/model_file.h"
#include "tasks/model_recipe.h"

namespace ferry::cli {
namespace {

struct Arguments {
  std::string model;
  std::string image;
  std::string output;
  std::string theirs;
  std::string recipe;
  bool json = false;
};

void print_json(const Arguments& arguments, const Tensor& tensor,
                const std::optional<TensorComparison>& comparison) {
  Json json = {
      {"input", arguments.image}, {"shape", tensor.shape()}, {"type", to_string(tensor.type())}};
  if (!arguments.output.empty()) json["output"] = arguments.output;
  if (comparison) {
    json["compared"] = arguments.theirs;
    json["same"] = comparison->differences.empty();
    json["largest_difference"] = or_null(comparison->largest_difference);
    json["differences"] = Json::array();
    for (const Difference& difference : comparison->differences) {
      json["differences"].push_back({{"kind", difference.kind}, {"text", difference.text}});
    }
  }
  print_line(json);
}

void print_text(const Arguments& arguments, const Tensor& tensor,
                const std::optional<TensorComparison>& comparison) {
  if (!arguments.output.empty())
    fmt::print("Wrote {}: {}\n", printable(arguments.output), describe(tensor));
  if (!comparison) return;
  fmt::print("{} {} what the recipe makes of {}", printable(arguments.theirs),
             comparison->differences.empty() ? "matches" : "differs from",
             printable(arguments.image));
  if (comparison->largest_difference) {
    fmt::print(" (largest difference {:.3g})", *comparison->largest_difference);
  }
  fmt::print("{}\n", comparison->differences.empty() ? "." : ":");
  for (Difference difference : comparison->differences) {
    std::ranges::replace(difference.kind, '_', ' ');
    fmt::print("  {:<15}{}\n", difference.kind + ":", difference.text);
  }
}

/// If the tensor does not fit the model, it is still returned, with a warning, for debugging.
Tensor model_input(const ModelHeader& header, const Recipe& recipe, const Image& image) {
  try {
    const ImageFeeder feeder(header, recipe);
    return feeder.make_batch(std::array{feeder.prepare(image)}).begin()->second;
  } catch (const Error& misfit) {
    Tensor tensor = input_tensor(image, recipe);
    log::warning(misfit.what());
    return tensor;
  }
}

Status run(const Arguments& arguments) {
  if (arguments.output.empty() && arguments.theirs.empty()) {
    refuse("there is nothing to do; give -o OUT.npy, --compare THEIRS.npy, or both");
  }
  const ModelHeader header = read_header(model_in(arguments.model));
  const Recipe recipe = require_recipe(header, recipe_options(arguments.recipe, ""));
  OutputWriter writer;
  protect_model(writer, model_in(arguments.model), header);
  writer.protect(arguments.image, "the image");
  writer.protect(arguments.theirs, "the tensor to compare");
  writer.protect(recipe.origin.file, "the recipe");
  if (!arguments.output.empty()) writer.check(arguments.output);
  const auto file = read_file(arguments.image, largest_image_file);
  const Image image = decode_named_image(file, recipe.decode, arguments.image);
  const Tensor tensor = about(arguments.image, [&] { return model_input(header, recipe, image); });

  std::optional<TensorComparison> comparison;
  if (!arguments.theirs.empty()) {
    const Tensor theirs = read_npy(arguments.theirs);
    comparison =
        about(arguments.theirs, [&] { return compare_preprocessing(file, recipe, theirs); });
  }
  if (!arguments.output.empty()) write_npy(arguments.output, tensor, writer);
  (arguments.json ? print_json : print_text)(arguments, tensor, comparison);
  return comparison && !comparison->differences.empty() ? Status::failed : Status::done;
}

}  // namespace

Command::Action declare_preprocess(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  flags::model(command, arguments->model).help("The ONNX model, whose recipe is followed");
  command.add("image", arguments->image, "A JPEG, PNG, WebP, TIFF or BMP file")
      .placeholder("IMAGE")
      .required();
  flags::output(command, arguments->output).help("Write the tensor here").placeholder("OUT.npy");
  command
      .add("--compare", arguments->theirs,
           "Say how this tensor of the same image was made differently")
      .placeholder("THEIRS.npy");
  flags::recipe(command, arguments->recipe);
  flags::json(command, arguments->json);
  return [arguments] { return run(*arguments); };
}

}  // namespace ferry::cli
