// An ncnn model in memory: layers, joined by blobs.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "ferry/tensor.h"
#include "ir/dim.h"
#include "targets/ncnn/layers.h"

namespace ferry::ncnn {

using ir::Dim;
using ir::Dims;
using BlobId = std::size_t;

struct Blob {
  Dims dims;         ///< One to four, the outermost first: w; h, w; c, h, w; or c, d, h, w.
  std::string name;  ///< Of the ONNX value whose elements it holds, if any.
  std::optional<Tensor> constant;  ///< It gets a MemoryData layer when a layer first reads it.
  bool is_made = false;
  /// If not 0, it holds 32-bit integers below this, for Embed. All other blobs hold floats.
  std::int64_t index_limit = 0;
  std::vector<BlobId> reshapes;  ///< The blobs that a Reshape has made of it.
};

struct Weight {
  /// Each layer knows which of its weights start with a tag that gives their type.
  enum class Kind { bare, tagged, tagged_float32 };

  Tensor data;  ///< float32, or int8 if tagged.
  Kind kind = Kind::bare;
};

using Weights = std::vector<Weight>;

struct Layer {
  /// Stands for a node that cannot be lowered. It is an error only if an output needs it.
  static constexpr const char* refused = "refused";

  std::string type;
  std::string name;  ///< Of a refused one, the message.
  std::vector<BlobId> inputs, outputs;
  Settings settings;
  Weights weights;

  float input_scale = 0;  ///< What an int8 layer multiplies its input by; else 0.
  bool changes_scales = false;
  bool needs_float32 = false;          ///< The 16 bits that ncnn uses on ARM would break it.
  std::int64_t disabled_features = 0;  ///< Of any_layer, besides those that float32 implies.

  template <typename T>
  T get(Key<T> key, T otherwise) const {
    for (const Setting& setting : settings) {
      if (setting.key == key.number) return std::get<T>(setting.value);
    }
    return otherwise;
  }
};

struct Network {
  /// An input or output. Several outputs may share a blob.
  struct End {
    std::string onnx_name;
    BlobId blob;
  };

  std::deque<Blob> blobs;
  std::vector<Layer> layers;  ///< In an order that can be run.
  std::vector<End> inputs, outputs;

  BlobId add_blob(Blob blob) {
    blobs.push_back(std::move(blob));
    return blobs.size() - 1;
  }
};

/// Removes the layers that no output needs. Lowering relies on it: a pattern is lowered whole at
/// its last node, which leaves the layers of its other nodes unused.
void remove_unused_layers(Network& network);

/// Merges clamps, fuses activations into the layers before them, and lets int8 convolutions hand
/// each other int8.
void fuse_layers(Network& network);

/// Gives each blob and layer a name of its own that a .param file can hold.
void assign_names(Network& network);

/// Gives each blob one reader, by Split layers, and assigns names.
void prepare_for_writing(Network& network);

std::string param_text(const Network& network);
/// `as_on_phone` rounds the weights as ncnn does when it loads them on ARM, for a check.
std::string bin_bytes(const Network& network, bool fp16, bool as_on_phone = false);

}  // namespace ferry::ncnn
