#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ferry/accuracy.h"
#include "ferry/fields.h"
#include "ferry/recipe.h"
#include "ferry/tensor.h"
#include "ferry/verify.h"

namespace ferry {

struct ConvertOptions {
  std::string to = "ncnn";  ///< Or "rknn", for Rockchip's NPUs.
  /// New shapes for inputs, as in "image:1,3,224,224". A word is a dynamic axis of that name.
  std::vector<std::string> shapes;
  std::vector<std::string> outputs;  ///< The values to cut the graph at, in place of its outputs.
  bool fp16 = false;                 ///< Stores the weights in half the bytes.
  std::optional<Recipe> recipe;      ///< For the header and for images, in place of the model's.

  // What the result is checked on, in place of generated inputs. See VerifyOptions.
  std::vector<std::string> data;
  std::vector<Tensors> samples;
  std::optional<double> min_snr_db;
  int threads = 0;
  bool force = false;   ///< Writes a result that could not be checked.
  bool vulkan = false;  ///< For ncnn: also checks it on ncnn's Vulkan path.

  // For rknn.
  std::string soc;      ///< The chip, such as "rk3588".
  bool int8 = false;    ///< Calibrated on `data`. Otherwise it is float16.
  double max_drop = 1;  ///< See AccuracyOptions.

  auto fields() {
    namespace common = common_options;
    return std::tuple(
        Option(to, OptionInfo{"to", "FORMAT", "The format", "ncnn|rknn"}.without_flag()),
        Option(shapes, common::shapes), Option(outputs, common::outputs),
        Option(fp16, {"fp16", "", "Store the weights as 16-bit floats"}),
        Option(vulkan, {"vulkan", "", "For ncnn: also check it on Vulkan"}),
        Option(soc, {"soc", "CHIP", "For rknn: the chip, such as rk3588"}),
        Option(int8, {"int8", "", "For rknn: int8, calibrated on --data (float16)"}),
        Option(max_drop, common::max_drop), Option(data, common::data),
        Option(samples, common::samples), Option(recipe, common::recipe),
        Option(min_snr_db, common::min_snr.with_help(
                               "The least SNR that passes (60; 40 with --fp16; 15 for int8)")),
        Option(force, common::force.with_help("Write the result even if it cannot be checked")),
        Option(threads, common::threads));
  }
};

struct ConvertReport {
  /// An input or output, as ncnn has it.
  struct Blob {
    std::string onnx_name;
    std::string name;         ///< The same, unless a .param file cannot hold that.
    Shape shape;              ///< Without the batch axis, so it ends in h, w. -1 is dynamic.
    bool is_integer = false;  ///< The Mat holds 32-bit integers, such as token ids, not floats.

    auto fields() const {
      return std::tie("onnx_name", onnx_name, "name", name, "shape", shape, "is_integer",
                      is_integer);
    }
  };

  std::vector<std::string> files;  ///< The .param, the .bin and the header.
  std::uint64_t bytes = 0;         ///< Of the .param and the .bin.
  std::vector<Blob> inputs;
  std::vector<Blob> outputs;
  std::map<std::string, std::size_t> layers;  ///< How many there are of each type.

  std::size_t int8_layers = 0;
  std::size_t changed_scales = 0;  ///< The int8 layers whose ONNX scales ncnn could not keep.

  Comparison check;  ///< It agrees, or was forced: a result that differs is never written.
  std::vector<std::string> warnings;

  Comparison phone_check;  ///< With 16-bit storage, which ncnn uses on ARM by default.
  std::vector<std::string> float32_layers;  ///< Those that the .param keeps out of 16 bits.
  bool allows_fp16_arithmetic = true;       ///< The other layers may also compute in 16 bits.
  std::optional<Comparison> vulkan_check;

  // Of rknn.
  std::string soc;
  std::string precision;             ///< "fp16" or "int8".
  std::optional<Accuracy> accuracy;  ///< In Rockchip's simulator.

  auto fields() const {
    return std::tie("files", files, "bytes", bytes, "inputs", inputs, "outputs", outputs, "layers",
                    layers, "int8_layers", int8_layers, "changed_scales", changed_scales, "check",
                    check, "phone_check", phone_check, "float32_layers", float32_layers,
                    "allows_fp16_arithmetic", allows_fp16_arithmetic, "vulkan_check", vulkan_check,
                    "soc?", soc, "precision?", precision, "accuracy", accuracy, "warnings",
                    warnings);
  }
};

/// Simplifies an ONNX model, lowers it to ncnn, runs the result in ncnn against ONNX Runtime, and
/// writes PREFIX.param, PREFIX.bin and PREFIX.h. For rknn it is PREFIX.rknn and PREFIX.rknn.json,
/// once Rockchip's simulator has met the accuracy budget. On an Error nothing is written. Needs
/// ferry::tools.
ConvertReport convert(const std::filesystem::path& input, const std::filesystem::path& prefix,
                      const ConvertOptions& options = {});

}  // namespace ferry
