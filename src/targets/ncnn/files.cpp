// The .param and .bin formats, as in ncnn's docs/developer-guide/param-and-model-file-structure.md.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "data/convert.h"
#include "targets/ncnn/check/conventions.h"
#include "targets/ncnn/network.h"

namespace ferry::ncnn {
namespace {

void insert_splits(Network& network) {
  std::vector<std::vector<BlobId*>> reads(network.blobs.size());
  for (Layer& layer : network.layers) {
    for (BlobId& input : layer.inputs) reads[input].push_back(&input);
  }
  std::vector<bool> is_output(network.blobs.size());
  for (Network::End& output : network.outputs) {
    is_output[output.blob] = true;
    reads[output.blob].push_back(&output.blob);
  }
  std::vector<Layer> layers;
  for (Layer& layer : network.layers) {
    const std::size_t made = layers.size();
    layers.push_back(std::move(layer));  // Its list of inputs stays where `reads` points.
    for (const BlobId blob : std::vector(layers[made].outputs)) {
      // An input that is an output as well needs a second name.
      if (reads[blob].size() < 2 && !(is_output[blob] && layers[made].type == "Input")) continue;
      Layer split{.type = "Split", .name = "split", .inputs = {blob}};
      for (BlobId* read : reads[blob]) {
        const Blob& whole = network.blobs[blob];
        *read = network.add_blob({.dims = whole.dims, .index_limit = whole.index_limit});
        split.outputs.push_back(*read);
      }
      layers.push_back(std::move(split));
    }
  }
  network.layers = std::move(layers);
}

std::string text_of(std::int64_t number) { return std::to_string(number); }

/// ncnn reads at most 15 characters, wants a point or an exponent, and knows no infinity.
std::string text_of(float number) {
  constexpr float largest = std::numeric_limits<float>::max();
  number = std::clamp(number, -largest, largest);
  const std::string text = fmt::format("{:e}", number);
  return std::strtof(text.c_str(), nullptr) == number ? text : fmt::format("{:.8e}", number);
}

std::string text_of(const Setting& setting) {
  const auto write = [&]<typename T>(const T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      return fmt::format("{}=\"{}\"", setting.key, value);
    } else if constexpr (std::is_arithmetic_v<T>) {
      return fmt::format("{}={}", setting.key, text_of(value));
    } else {
      constexpr int first_list_key = -23300;
      std::string text = fmt::format("{}={}", first_list_key - setting.key, value.size());
      for (const auto element : value) text += "," + text_of(element);
      return text;
    }
  };
  return std::visit(write, setting.value);
}

bool fits_float16(const Tensor& tensor) {
  constexpr float largest = 65504;
  return std::ranges::all_of(tensor.values<float>(),
                             [](float x) { return std::abs(x) <= largest; });
}

std::int64_t disabled_features_of(const Layer& layer, const Network& network) {
  using namespace any_layer;
  // On a phone ncnn would take integers for floats, and narrow them to 16 bits.
  const auto holds_indices = [&](BlobId blob) { return network.blobs[blob].index_limit != 0; };
  const bool is_float32 = layer.needs_float32 || std::ranges::any_of(layer.inputs, holds_indices);
  return layer.disabled_features | (is_float32 ? fp16_storage | bf16_storage | vulkan : 0);
}

Tensor rounded_to_float16(const Tensor& floats) {
  return verification::converted(verification::converted(floats, ElementType::float16),
                                 ElementType::float32);
}

}  // namespace

void assign_names(Network& network) {
  verification::NcnnNames blob_names, layer_names;
  std::vector<bool> is_named(network.blobs.size());
  const auto name = [&](BlobId blob, const std::string& wanted) {
    if (!is_named[blob]) network.blobs[blob].name = blob_names.claim(wanted);
    is_named[blob] = true;
  };
  for (const auto* ends : {&network.inputs, &network.outputs}) {
    for (const Network::End& end : *ends) name(end.blob, end.onnx_name);
  }
  for (BlobId blob = 0; blob < network.blobs.size(); ++blob) {
    if (!network.blobs[blob].name.empty()) name(blob, network.blobs[blob].name);
  }
  for (Layer& layer : network.layers) {
    layer.name = layer_names.claim(layer.name.empty() ? layer.type : layer.name);
    for (const BlobId output : layer.outputs) name(output, layer.name + "_out");
  }
}

void prepare_for_writing(Network& network) {
  insert_splits(network);
  assign_names(network);
}

std::string param_text(const Network& network) {
  std::size_t blob_count = 0;
  std::string lines;
  for (const Layer& layer : network.layers) {
    blob_count += layer.outputs.size();
    lines += fmt::format("{:<24} {:<24} {} {}", layer.type, layer.name, layer.inputs.size(),
                         layer.outputs.size());
    for (const auto* blobs : {&layer.inputs, &layer.outputs}) {
      for (const BlobId blob : *blobs) lines += " " + network.blobs[blob].name;
    }
    for (const Setting& setting : layer.settings) lines += " " + text_of(setting);
    if (const std::int64_t mask = disabled_features_of(layer, network); mask != 0) {
      lines += " " + text_of(any_layer::disabled_features(mask));
    }
    lines += '\n';
  }
  return fmt::format("{}\n{} {}\n{}", verification::ncnn_magic, network.layers.size(), blob_count,
                     lines);
}

std::string bin_bytes(const Network& network, bool fp16, bool as_on_phone) {
  constexpr std::uint32_t float32_tag = 0, float16_tag = 0x01306B47, int8_tag = 0x000D4B38;
  std::string bytes;
  const auto append = [&](const void* data, std::size_t size) {
    bytes.append(static_cast<const char*>(data), size);
    bytes.resize((bytes.size() + 3) / 4 * 4);
  };
  for (const Layer& layer : network.layers) {
    const bool is_rounded = as_on_phone && layer.input_scale == 0 &&
                            (disabled_features_of(layer, network) & any_layer::fp16_storage) == 0;
    for (const auto& [exact, kind] : layer.weights) {
      const bool is_int8 = exact.type() == ElementType::int8;
      const Tensor data = is_rounded && !is_int8 ? rounded_to_float16(exact) : exact;
      const bool is_halved = fp16 && kind == Weight::Kind::tagged && !is_int8 && fits_float16(data);
      const std::uint32_t tag = is_int8 ? int8_tag : is_halved ? float16_tag : float32_tag;
      if (kind != Weight::Kind::bare) append(&tag, sizeof tag);
      const Tensor stored = is_halved ? verification::converted(data, ElementType::float16) : data;
      append(stored.data(), stored.byte_size());
    }
  }
  return bytes;
}

}  // namespace ferry::ncnn
