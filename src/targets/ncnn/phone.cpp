#include "targets/ncnn/phone.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <span>
#include <utility>
#include <vector>

namespace ferry::ncnn {
namespace {

using Layers = std::span<Layer* const>;

constexpr int most_checks = 96;
/// A search would otherwise end at the very edge of the tolerance, on the few samples that it saw.
constexpr double margin_db = 6;
/// fp16 arithmetic cannot be run here. On ARM it costs real networks 7 to 27 dB more than storage.
constexpr double cost_of_arithmetic_db = 20;

/// A BinaryOp's own number is narrowed too, which the check does not imitate.
bool has_number_beyond_float16(const Layer& layer) {
  constexpr float least = 6.1e-5F, most = 65504;
  return layer.type == "BinaryOp" && std::ranges::any_of(layer.settings, [](const Setting& each) {
           const float* number = std::get_if<float>(&each.value);
           return number && *number != 0 && (std::abs(*number) < least || std::abs(*number) > most);
         });
}

void set_float32(Layers layers, bool value) {
  for (Layer* layer : layers) layer->needs_float32 = value;
}

bool differs(const Comparison& check) { return check.verdict == Comparison::Verdict::differs; }

/// ncnn does not widen the input of a layer whose line forbids 16 bits, which would then read past
/// the blob's end. It does for a kind of layer that has no 16-bit kernel, such as DeepCopy.
void widen_inputs_of_float32_layers(Network& network) {
  std::vector<bool> is_float32(network.blobs.size());
  std::vector<Layer> layers;
  for (Layer& layer : network.layers) {
    for (BlobId& input : layer.inputs) {
      if (!layer.needs_float32 || is_float32[input] || network.blobs[input].index_limit != 0)
        continue;
      const BlobId wide = network.add_blob({.dims = network.blobs[input].dims});
      layers.push_back({.type = "DeepCopy",
                        .name = "to_float32",
                        .inputs = {std::exchange(input, wide)},
                        .outputs = {wide},
                        .disabled_features = any_layer::vulkan});
    }
    for (const BlobId output : layer.outputs)
      is_float32[output] = layer.needs_float32 || layer.inputs.empty();
    layers.push_back(std::move(layer));
  }
  network.layers = std::move(layers);
  assign_names(network);
}

Comparison search(Network& network, const std::function<Comparison()>& check) {
  std::vector<Layer*> undecided;
  for (Layer& layer : network.layers) {
    layer.needs_float32 = has_number_beyond_float16(layer);
    if (!layer.needs_float32 && layer.type != "Input") undecided.push_back(&layer);
  }
  Comparison best = check();
  if (!differs(best)) return best;

  // From all in float32, runs of layers go back to 16 bits. A run that cannot is halved.
  set_float32(undecided, true);
  best = check();
  const double least_snr_db = std::min(best.snr_db - 1, best.min_snr_db + margin_db);
  std::deque<Layers> runs;
  const auto halve = [&](Layers run) {
    if (run.size() < 2) return;
    runs.insert(runs.end(), {run.first(run.size() / 2), run.subspan(run.size() / 2)});
  };
  if (!differs(best)) halve(undecided);
  for (int count = 0; !runs.empty() && count < most_checks; ++count, runs.pop_front()) {
    set_float32(runs.front(), false);
    if (Comparison result = check(); !differs(result) && result.snr_db >= least_snr_db) {
      best = std::move(result);
    } else {
      set_float32(runs.front(), true);
      halve(runs.front());
    }
  }
  return best;
}

}  // namespace

Comparison keep_float32_where_needed(Network& network, const std::function<Comparison()>& check) {
  Comparison result = search(network, check);
  const bool is_mixed = std::ranges::any_of(network.layers, &Layer::needs_float32);
  if (!is_mixed && result.snr_db >= result.min_snr_db + cost_of_arithmetic_db) return result;
  for (Layer& layer : network.layers) {
    if (!layer.inputs.empty()) layer.disabled_features |= any_layer::fp16_arithmetic;
  }
  if (!is_mixed) return result;
  widen_inputs_of_float32_layers(network);
  return check();
}

}  // namespace ferry::ncnn
