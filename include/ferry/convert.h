#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ferry/recipe.h"
#include "ferry/tensor.h"
#include "ferry/verify.h"

namespace ferry {

struct ConvertOptions {
  std::string to = "ncnn";  ///< The only format so far.
  /// New shapes for inputs, as in "image:1,3,224,224". A word is a free axis of that name.
  std::vector<std::string> shapes;
  std::vector<std::string> outputs;  ///< The values to cut the graph at, in place of its outputs.
  bool fp16 = false;                 ///< Stores the weights in half the bytes.
  std::optional<Recipe> recipe;      ///< For the header and for pictures, in place of the model's.

  // What the result is checked on, in place of generated inputs. See VerifyOptions.
  std::vector<std::string> data;
  std::vector<Tensors> samples;
  std::optional<double> min_snr_db;
  int threads = 0;
  bool force = false;  ///< Writes a result that could not be checked.
};

struct ConvertReport {
  /// An input or output, as ncnn has it.
  struct Blob {
    std::string onnx_name;
    std::string name;         ///< The same, unless a .param file cannot hold that.
    Shape shape;              ///< Without the batch axis, so it ends in h, w. -1 is free.
    bool is_integer = false;  ///< The Mat holds 32-bit integers, such as token ids, not floats.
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
};

/// Simplifies an ONNX model, lowers it to ncnn, runs the result in ncnn against ONNX Runtime, and
/// writes PREFIX.param, PREFIX.bin and PREFIX.h. On an Error nothing is written. Needs
/// ferry::tools.
ConvertReport convert(const std::filesystem::path& input, const std::filesystem::path& prefix,
                      const ConvertOptions& options = {});

}  // namespace ferry
