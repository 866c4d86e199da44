// What ncnnoptimize and ncnn2int8 do to a network.
#include <algorithm>
#include <limits>
#include <numeric>

#include "targets/ncnn/array.h"
#include "targets/ncnn/network.h"

namespace ferry::ncnn {
namespace {

constexpr float largest = std::numeric_limits<float>::max();

struct Range {
  float low = -largest;
  float high = largest;
};

/// For each blob, the layers that read it. An output counts as a null reader.
std::vector<std::vector<Layer*>> readers_of(Network& network) {
  std::vector<std::vector<Layer*>> readers(network.blobs.size());
  for (Layer& layer : network.layers) {
    for (const BlobId input : layer.inputs) readers[input].push_back(&layer);
  }
  for (const Network::End& output : network.outputs) readers[output.blob].push_back(nullptr);
  return readers;
}

/// Calls `absorb(layer, next)` wherever `next` alone reads the layer. If it says yes, `next` goes.
template <typename Absorb>
void absorb_followers(Network& network, Absorb absorb) {
  const auto readers = readers_of(network);
  for (Layer& layer : network.layers) {
    while (layer.outputs.size() == 1) {
      const std::vector<Layer*>& next = readers[layer.outputs[0]];
      if (next.size() != 1 || !next[0] || !absorb(layer, *next[0])) break;
      layer.outputs = std::exchange(next[0]->outputs, {});
    }
  }
  remove_unused_layers(network);
}

std::optional<Range> clamp_of(const Layer& layer) {
  if (layer.type == "ReLU" && layer.get(relu::slope, 0.0F) == 0) return Range{.low = 0};
  if (layer.type != "Clip") return std::nullopt;
  return Range{layer.get(clip::min, -largest), layer.get(clip::max, largest)};
}

void set_clamp(Layer& layer, Range range) {
  const bool is_relu = range.low == 0 && range.high >= largest;
  layer.type = is_relu ? "ReLU" : "Clip";
  layer.settings = is_relu ? Settings{} : Settings{clip::min(range.low), clip::max(range.high)};
}

bool merge_clamps(Layer& layer, const Layer& next) {
  const auto first = clamp_of(layer);
  const auto second = clamp_of(next);
  if (!first || !second || second->low > second->high) return false;
  set_clamp(layer, {std::clamp(first->low, second->low, second->high),
                    std::clamp(first->high, second->low, second->high)});
  return true;
}

/// The magnitude beyond which all of these readers saturate, being int8.
float saturation_of(const std::vector<Layer*>& readers) {
  constexpr float levels = 126.5F;  // What rounds to 127.
  float limit = 0;
  for (const Layer* reader : readers) {
    if (!reader || reader->input_scale == 0) return largest;
    limit = std::max(limit, levels / reader->input_scale);
  }
  return limit;
}

/// Drops the bounds that a clamp's input already keeps, or that its int8 readers apply anyway.
void loosen_clamps(Network& network) {
  const auto readers = readers_of(network);
  std::vector<Range> known(network.blobs.size());
  std::vector<BlobId> same(network.blobs.size());
  std::iota(same.begin(), same.end(), 0);
  for (Layer& layer : network.layers) {
    for (BlobId& input : layer.inputs) input = same[input];
    const bool takes_max = layer.type == "Pooling" &&
                           layer.settings[0].value == pooling::type(pooling::Type::max).value;
    if (takes_max || layer.type == "Reshape" || layer.type == "Permute") {
      known[layer.outputs[0]] = known[layer.inputs[0]];
    }
    std::optional<Range> range = clamp_of(layer);
    if (!range || range->low > range->high) continue;
    const Range before = known[layer.inputs[0]];
    const float limit = saturation_of(readers[layer.outputs[0]]);
    if (range->low <= std::max(before.low, -limit)) range->low = -largest;
    if (range->high >= std::min(before.high, limit)) range->high = largest;
    set_clamp(layer, *range);
    known[layer.outputs[0]] = {std::clamp(before.low, range->low, range->high),
                               std::clamp(before.high, range->low, range->high)};
    if (range->low == -largest && range->high == largest) same[layer.outputs[0]] = layer.inputs[0];
  }
  for (Network::End& output : network.outputs) output.blob = same[output.blob];
  remove_unused_layers(network);
}

/// The settings that make a convolution do what this layer does; none if it cannot.
Settings as_fused_activation(const Layer& layer) {
  using enum weighted::Activation;
  const auto with = [](weighted::Activation type, Floats parameters) {
    return Settings{weighted::activation(type),
                    weighted::activation_parameters(std::move(parameters))};
  };
  if (layer.type == "ReLU") {
    const float slope = layer.get(relu::slope, 0.0F);
    return slope == 0 ? Settings{weighted::activation(relu)} : with(leaky_relu, {slope});
  }
  if (const auto range = clamp_of(layer)) return with(clip, {range->low, range->high});
  if (layer.type == "Sigmoid") return {weighted::activation(sigmoid)};
  if (layer.type == "Mish") return {weighted::activation(mish)};
  if (layer.type != "HardSwish") return {};
  return with(hard_swish, {layer.get(curve::alpha, 0.0F), layer.get(curve::beta, 0.0F)});
}

bool is_convolution(const Layer& layer) { return layer.type.starts_with("Convolution"); }

bool fuse_activation(Layer& layer, const Layer& next) {
  if (!is_convolution(layer) && !layer.type.starts_with("Deconvolution") &&
      layer.type != "InnerProduct") {
    return false;
  }
  if (std::ranges::count(layer.settings, weighted::activation.number, &Setting::key) > 0) {
    return false;
  }
  const Settings more = as_fused_activation(next);
  layer.settings.insert(layer.settings.end(), more.begin(), more.end());
  return !more.empty();
}

void pass_int8_on(Network& network) {
  const auto readers = readers_of(network);
  const auto is_int8 = [](const Layer* layer) {
    return layer && is_convolution(*layer) && layer->input_scale != 0;
  };
  for (Layer& layer : network.layers) {
    if (!is_int8(&layer)) continue;
    const std::vector<Layer*>& next = readers[layer.outputs[0]];
    if (next.size() != 1 || !is_int8(next[0])) continue;
    *std::ranges::find(layer.settings, weighted::int8.number, &Setting::key) =
        weighted::int8(weighted::Int8::int8_output);
    layer.weights.push_back({tensor_of({next[0]->input_scale})});
    network.blobs[layer.outputs[0]].name.clear();  // It now holds levels, not the value.
  }
}

}  // namespace

void remove_unused_layers(Network& network) {
  std::vector<bool> is_needed(network.blobs.size());
  for (const auto* ends : {&network.inputs, &network.outputs}) {
    for (const Network::End& end : *ends) is_needed[end.blob] = true;
  }
  const auto is_unused = [&](const Layer& layer) {
    return std::ranges::none_of(layer.outputs, [&](BlobId blob) { return is_needed[blob]; });
  };
  for (auto layer = network.layers.rbegin(); layer != network.layers.rend(); ++layer) {
    if (is_unused(*layer)) continue;
    for (const BlobId input : layer->inputs) is_needed[input] = true;
  }
  std::erase_if(network.layers, is_unused);
}

void fuse_layers(Network& network) {
  absorb_followers(network, merge_clamps);
  loosen_clamps(network);
  absorb_followers(network, fuse_activation);
  pass_int8_on(network);
}

}  // namespace ferry::ncnn
